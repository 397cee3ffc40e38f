"""SIMD vectors of four numbers, or lanes, for kernels that numba cannot vectorise by itself.

Every address is an array and a flat offset into it. Nothing here checks bounds.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from .checks import Array

LANES = 4

_INT = ir.IntType(32)


def padded(count: int) -> int:
    """`count` rounded up to a multiple of LANES."""
    return -(-count // LANES) * LANES


def with_padding(values: Array) -> Array:
    """A copy in double precision, with zeros added to fill the last axis to a multiple of LANES."""
    out = np.zeros((*values.shape[:-1], padded(values.shape[-1])))
    out[..., : values.shape[-1]] = values
    return out


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    lanes = context.get_value_type(_Lanes(signature.args[0].dtype))
    return builder.bitcast(builder.gep(data, [offset]), lanes.as_pointer())


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The four entries of `array` from `offset` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _Lanes(array.dtype)(array, offset), build


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write the lanes to the four entries of `array` from `offset` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, offset, _Lanes(array.dtype)), build


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching an address into the second-level cache, which allows most fetches at once."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(call, [pointer, _INT(0), _INT(2), _INT(1)])

    return types.void(array, offset), build


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, args[0], _INT(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(_INT, LANES)([0] * LANES))

    return _Lanes(value)(value), build


@intrinsic
def widen(typing: Any, lanes: Any) -> Any:
    """Convert the lanes from single precision to double."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fpext(args[0], context.get_value_type(signature.return_type))

    return _Lanes(types.float64)(_Lanes(types.float32)), build


@intrinsic
def narrow(typing: Any, lanes: Any) -> Any:
    """Convert the lanes from double precision to single."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fptrunc(args[0], context.get_value_type(signature.return_type))

    return _Lanes(types.float32)(_Lanes(types.float64)), build


@intrinsic
def summed(typing: Any, lanes: Any) -> Any:
    """A vector with the sum of the lanes in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (total,) = args
        for order in ([2, 3, 0, 1], [1, 0, 3, 2]):
            swapped = builder.shuffle_vector(total, total, ir.VectorType(_INT, LANES)(order))
            total = builder.fadd(total, swapped)
        return total

    return lanes(lanes), build


@intrinsic
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    """The number in one lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return lanes.dtype(lanes, types.intp), build


def _define(symbol: Any, instruction: str) -> None:
    """Give an operator its lane-by-lane meaning."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=("contract",))

        return left(left, right), build

    @overload(symbol, strict=False)
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, _Lanes) and left == right:
            return lambda left, right: apply(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
