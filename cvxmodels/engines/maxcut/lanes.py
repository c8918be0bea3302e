"""Sixteen floats as one value in Numba, which LLVM maps to the processor's vector registers.

Numba vectorizes only long loops, and the rows of a low-rank factor are short. A `Lanes` value
supports +, - and *, with another or with a number.
"""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    index = [context.cast(builder, args[k], signature.args[k], types.intp) for k in (1, 2)]
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    vector = context.get_value_type(Lanes(kind.dtype))
    return builder.bitcast(first, vector.as_pointer()), vector


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(kind), None)
    number = context.cast(builder, value, given, kind.dtype)
    one = builder.insert_element(empty, number, ir.IntType(32)(0))
    return _shuffled(builder, one, [0] * LANES)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(order))


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + LANES]` of a C-ordered array, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, vector = _address(context, builder, signature, args)
        return builder.load(address, align=4, typ=vector)

    return Lanes(array.dtype)(array, row, column), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[3], _address(context, builder, signature, args)[0], align=4)
        return context.get_dummy_value()

    return types.none(array, row, column, Lanes(array.dtype)), emit


@intrinsic
def zeros(_: Any, like: Any) -> Any:
    """Lanes of zeros, with the precision of an array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Lanes(like.dtype)(like), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        for half in (8, 4, 2, 1):
            partner = _shuffled(builder, vector, [k ^ half for k in range(LANES)])
            vector = builder.fadd(vector, partner)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return value.dtype(value), emit


@intrinsic
def negate_where_positive(_: Any, value: Any, test: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        positive = builder.fcmp_ordered(">", args[1], ir.Constant(args[1].type, None))
        return builder.select(positive, builder.fneg(args[0]), args[0])

    return value(value, test), emit


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        kind = left if isinstance(left, Lanes) else right

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            operands = [_spread(context, builder, value, given, kind) for value, given in pairs]
            return getattr(builder, instruction)(*operands, flags=("contract",))

        return kind(left, right), emit

    @overload(operation)
    def _(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: apply(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
