"""Sixteen float32 values as one numba value, which LLVM maps onto the processor's vector registers.

Heads are often only 1 to 32 channels wide. Automatic vectorisation sends loops that short to their
scalar remainder, so the operator's kernels say what a vector is, and mask the lanes past a row's end.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _repeat(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(vector, vector, _INTS(None))


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """The address of array[index], its alignment, and which lanes from there lie within the last axis."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    steps = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, step, step_type, types.intp) for step, step_type in steps]
    address = cgutils.get_item_pointer(context, builder, array_type, array, index)
    left = builder.trunc(builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1]), _INT)
    inside = builder.icmp_signed("<", _INTS(list(range(LANES))), _repeat(builder, left))
    return builder.bitcast(address, _FLOATS.as_pointer()), _INT(4), inside


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Reads along the last axis of a contiguous float32 array. Lanes past its end are 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _locate(context, builder, signature, arguments)
        return _call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, *place, _FLOATS(None))

    return _lanes(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Writes along the last axis, and no further than its end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _locate(context, builder, signature, arguments)
        _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), arguments[2], *place)

    return types.void(array, index, value), emit


def _instruction(result: Any, *operands: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *values)` callable from numba, with its arguments cast to the given types."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], operands, strict=True)
            return emit(builder, *(context.cast(builder, *cast) for cast in given))

        return intrinsic(lambda typing, *given: (result(types.StarArgTuple.from_types(given)), generate))

    return define


@_instruction(_lanes, types.float32)
def splat(builder: Any, scalar: Any) -> Any:
    return _repeat(builder, scalar)


@_instruction(_lanes, _lanes, _lanes, _lanes)
def where_positive(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, _FLOATS(None)), then, otherwise)


@_instruction(types.float32, _lanes)
def total(builder: Any, x: Any) -> Any:
    """Adds in one fixed order, so that backward recomputes forward's scores to the last bit."""
    half = LANES // 2
    while half:
        upper = _INTS([half + lane % half for lane in range(LANES)])
        x = builder.fadd(x, builder.shuffle_vector(x, x, upper))
        half //= 2
    return builder.extract_element(x, _INT(0))


# Far enough above float32's subnormals that products with the result stay clear of them too.
_NEGLIGIBLE = -60.0
_EXP_SERIES = (1 / 5040, 1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0)
# log 2 in two parts; the first has so few bits that its multiples are exact.
_LOG_2 = (0.693359375, -2.12194440e-4)


@_instruction(_lanes, _lanes)
def exp(builder: Any, x: Any) -> Any:
    """For x ≤ 0, to float32 precision, as 2^k · exp(x − k log 2). NaN stays NaN."""

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, a, b, c)

    # Adding this rounds to a whole number, and leaves it in the lowest bits with the exponent's bias.
    rounder = _FLOATS(1.5 * 2**23 + 127)
    rounded = multiply_add(x, _FLOATS(1 / sum(_LOG_2)), rounder)
    k, rest = builder.fsub(rounded, rounder), x
    for part in _LOG_2:
        rest = multiply_add(k, _FLOATS(-part), rest)
    series = _FLOATS(_EXP_SERIES[0])
    for coefficient in _EXP_SERIES[1:]:
        series = multiply_add(series, rest, _FLOATS(coefficient))
    power = builder.bitcast(builder.shl(builder.bitcast(rounded, _INTS), _INTS(23)), _FLOATS)
    negligible = builder.fcmp_ordered("<", x, _FLOATS(_NEGLIGIBLE))
    return builder.select(negligible, _FLOATS(None), builder.fmul(series, power))


def _define_operator(symbol: Callable[..., Any], opcode: str) -> None:
    apply = _instruction(_lanes, _lanes, _lanes)(lambda builder, a, b: getattr(builder, opcode)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.mul, "fmul")
