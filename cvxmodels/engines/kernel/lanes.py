"""A vector of float32 lanes for compiled code, kept in the processor's SIMD registers.

Numba vectorizes innermost loops only. A kernel entry has a loop over features inside it, so the
loop over entries is vectorized by hand. LLVM splits the vector to suit any processor.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 64

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
# 2ʳ on [-½, ½] to float32 accuracy, highest power first.
_EXP2 = (1.3264727e-3, 9.6715129e-3, 5.5507337e-2, 2.4022242e-1, 6.9314698e-1, 1.0)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _all(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _FLOATS.as_pointer())


def _fma(builder: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    name = f"llvm.fmuladd.v{WIDTH}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The lanes that begin at a flat offset of a contiguous float32 array."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return _lanes(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        first = builder.insert_element(_all(0.0), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _all(0, _INTEGERS))

    return _lanes(types.float32), build


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c."""
    return _lanes(a, b, c), lambda _, builder, __, args: _fma(builder, *args)


@intrinsic
def exp2(_: Any, x: Any) -> Any:
    """2ˣ, but at least 2⁻⁶⁰, since subnormal numbers are slow."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        least, magic = _all(-60.0), _all(1.5 * 2**23)
        power = builder.select(builder.fcmp_ordered(">", args[0], least), args[0], least)
        rounded = builder.fadd(power, magic)  # The nearest integer is now in the lowest bits.
        rest = builder.fsub(power, builder.fsub(rounded, magic))
        value = _all(_EXP2[0])
        for coefficient in _EXP2[1:]:
            value = _fma(builder, value, rest, _all(coefficient))
        exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _all(23, _INTEGERS))
        return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)

    return _lanes(x), build
