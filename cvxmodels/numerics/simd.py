"""SIMD vectors of floats in Numba, which LLVM maps to any processor's vector registers.

Numba vectorizes only long innermost loops, and some of ours are short or have a loop inside them.
A `SimdVector` supports +, - and *, with another or with a number. A `place` in a C-ordered array
is a flat offset or a tuple of indices, and is not checked against the array's bounds.
"""

from __future__ import annotations

import math
import operator
from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from cvxmodels.numerics.arrays import Array

# The features that Numba compiles for and keys its cache on. A generic processor has "".
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# A vector is at least four registers, so that a loop with one running sum hides the latency of its
# additions. A loop with four sums takes narrow vectors, of which four fill half of the registers of
# AVX-512, AVX2 or NEON. With wider ones the sums spill to memory, and it runs at half the speed.
VECTOR_BYTES, NARROW_BYTES = (256, 256) if "+avx512f" in _FEATURES else (128, 64)
PARTS = VECTOR_BYTES // NARROW_BYTES  # narrow vectors in a whole one; `joined` needs 1 or 2


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array of floats that begins on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, dtype)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


def aligned_copy(values: Array, dtype: Any) -> Array:
    copy = aligned(values.shape, dtype)
    copy[...] = values
    return copy


class SimdVector(types.Type):
    """The Numba type of `width` floats that one instruction works on."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"SimdVector({dtype}, {width})")


@register_model(SimdVector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: SimdVector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def of_width(width: int | None, size: int = VECTOR_BYTES) -> tuple[Any, Any]:
    """`load(array, place)` and `zeros(array)`, for vectors of `width` floats of its type.

    With None, a vector has `size` bytes.
    """

    def vector_of(array: Any) -> SimdVector:
        return SimdVector(array.dtype, width or 8 * size // array.dtype.bitwidth)

    @intrinsic
    def load(_: Any, array: Any, place: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = context.get_value_type(signature.return_type)
            address = _address(context, builder, signature, args, vector)
            return builder.load(address, align=4, typ=vector)

        return vector_of(array)(array, place), emit

    @intrinsic
    def zeros(_: Any, like: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return ir.Constant(context.get_value_type(signature.return_type), None)

        return vector_of(like)(like), emit

    return load, zeros


@intrinsic
def joined(_: Any, first: Any, last: Any) -> Any:
    """A whole vector from its first and last narrow parts, which may be the same one."""
    width = first.width * PARTS

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = ir.VectorType(ir.IntType(32), width)(list(range(width)))
        return builder.shuffle_vector(*args, order)

    return SimdVector(first.dtype, width)(first, last), emit


@intrinsic
def store(_: Any, array: Any, place: Any, value: Any) -> Any:
    """Write a vector into an array, from `place` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)
        return context.get_dummy_value()

    return types.none(array, place, SimdVector(array.dtype, value.width)), emit


@intrinsic
def power(_: Any, x: Any, degree: Any) -> Any:
    """x to a degree of at least 1, by degree - 1 products."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = cgutils.alloca_once_value(builder, args[0])
        with cgutils.for_range(builder, args[1], start=args[1].type(1)):
            builder.store(builder.fmul(builder.load(result), args[0]), result)
        return builder.load(result)

    return x(x, types.intp), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of a vector's entries, added in pairs. The width must be a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, half = args[0], value.width
        while half := half // 2:
            partner = _shuffled(builder, vector, [k ^ half for k in range(value.width)])
            vector = builder.fadd(vector, partner)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return value.dtype(value), emit


@intrinsic
def negate_where_positive(_: Any, value: Any, test: Any) -> Any:
    """`value`, with its sign changed in the entries where `test` is positive."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        positive = builder.fcmp_ordered(">", args[1], ir.Constant(args[1].type, None))
        return builder.select(positive, builder.fneg(args[0]), args[0])

    return value(value, test), emit


LN2 = 0.6931471805599453  # correctly rounded
# Polynomials for 2ʳ on [-½, ½], highest power first: a fit for float32, and Taylor's for float64.
_EXP2 = {
    32: (1.3264727e-3, 9.6715129e-3, 5.5507337e-2, 2.4022242e-1, 6.9314698e-1, 1.0),
    64: tuple(float(Fraction(LN2) ** k / math.factorial(k)) for k in range(12, -1, -1)),
}


@intrinsic
def exp2(_: Any, x: Any) -> Any:
    """2ˣ for x < 100, but at least 2⁻⁶⁰ in float32 and 2⁻¹²⁴ in float64, to avoid subnormals.

    x is split exactly into an integer and r. In float64 the relative error is below 9u. With
    t = |r| ln 2, Taylor's remainder is below t¹³eᵗ/13! < 2.2u. Term k has k + 1 roundings in its
    coefficient and 2k + 1 in Horner's rule, which come to (3t + 2)e²ᵗu < 6.1u.
    """
    bits = x.dtype.bitwidth
    fraction = 23 if bits == 32 else 52

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, integers = args[0].type, ir.VectorType(ir.IntType(bits), x.width)
        least, shifter, value, *others = (
            floats([c] * x.width) for c in (4.0 - 2 * bits, 1.5 * 2**fraction, *_EXP2[bits])
        )
        power = builder.select(builder.fcmp_ordered(">", args[0], least), args[0], least)
        rounded = builder.fadd(power, shifter)  # The nearest integer is now in the lowest bits.
        rest = builder.fsub(power, builder.fsub(rounded, shifter))
        for coefficient in others:
            value = builder.fadd(builder.fmul(value, rest, flags=_FUSE), coefficient, flags=_FUSE)
        exponent = builder.shl(builder.bitcast(rounded, integers), integers([fraction] * x.width))
        return builder.bitcast(builder.add(builder.bitcast(value, integers), exponent), floats)

    return x(x), emit


_FUSE = ("contract",)  # lets a product and a sum become one instruction


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    kind, place = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    if isinstance(place, types.BaseTuple):
        pairs = zip(cgutils.unpack_tuple(builder, args[1]), place, strict=True)
        index = [context.cast(builder, value, given, types.intp) for value, given in pairs]
        first = cgutils.get_item_pointer(context, builder, kind, array, index)
    else:
        first = builder.gep(array.data, [context.cast(builder, args[1], place, types.intp)])
    return builder.bitcast(first, vector.as_pointer())


def _broadcast(context: Any, builder: Any, value: Any, given: Any, kind: SimdVector) -> Any:
    if isinstance(given, SimdVector):
        return value
    empty = ir.Constant(context.get_value_type(kind), None)
    number = context.cast(builder, value, given, kind.dtype)
    one = builder.insert_element(empty, number, ir.IntType(32)(0))
    return _shuffled(builder, one, [0] * kind.width)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(order))(order))


def _define(operation: Any, instruction: str) -> None:
    """Make a Python operator on vectors compile to an LLVM instruction."""

    @type_callable(operation)
    def _(_: Any) -> Any:
        def vector_among(left: Any, right: Any) -> SimdVector | None:
            return next((kind for kind in (left, right) if isinstance(kind, SimdVector)), None)

        return vector_among

    @lower_builtin(operation, SimdVector, SimdVector)
    @lower_builtin(operation, SimdVector, types.Number)
    @lower_builtin(operation, types.Number, SimdVector)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, pairs = signature.return_type, zip(args, signature.args, strict=True)
        operands = [_broadcast(context, builder, value, given, kind) for value, given in pairs]
        return getattr(builder, instruction)(*operands, flags=_FUSE)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
