"""Sixteen float32 or uint32 values as one numba value, which LLVM maps onto the vector registers.

Automatic vectorisation sends short loops to their scalar remainder, cannot pack chosen elements, and
needs `fastmath` to add floats. Here a kernel says what a vector is, so its sums have one fixed order.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gatcore.simd.instructions import (
    BITS,
    FLOATS,
    INT,
    MASK,
    WORDS,
    LanesType,
    call,
    define_operator,
    floats,
    instruction,
    intrinsic,
    mask,
    repeat,
    words,
)
from gatcore.simd.instructions import LANES as LANES

HALF = LANES // 2

define_operator([operator.add, operator.iadd], floats, floats, ir.IRBuilder.fadd)
define_operator([operator.sub], floats, floats, ir.IRBuilder.fsub)
define_operator([operator.mul], floats, floats, ir.IRBuilder.fmul)
define_operator([operator.truediv], floats, floats, ir.IRBuilder.fdiv)
define_operator([operator.gt], floats, mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
define_operator([operator.lt], floats, mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
define_operator([operator.add], words, words, ir.IRBuilder.add)
define_operator([operator.mul], words, words, ir.IRBuilder.mul)
define_operator([operator.xor], words, words, ir.IRBuilder.xor)
define_operator([operator.rshift], words, words, ir.IRBuilder.lshr)
define_operator([operator.lt], words, mask, lambda builder, a, b: builder.icmp_unsigned("<", a, b))
define_operator([operator.ne], words, mask, lambda builder, a, b: builder.icmp_unsigned("!=", a, b))
define_operator([operator.and_], mask, mask, ir.IRBuilder.and_)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of array[index]. The last axis must be contiguous, and its index may run past its end."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    steps = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, step, step_type, types.intp) for step, step_type in steps]
    row = cgutils.get_item_pointer(context, builder, array_type, array, [*index[:-1], index[-1].type(0)])
    return builder.bitcast(builder.gep(row, index[-1:]), FLOATS.as_pointer())


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", WORDS(list(range(LANES))), repeat(builder, builder.trunc(count, INT)))


@intrinsic
def load_where(typing: Any, array: Any, index: Any, chosen: Any) -> Any:
    """Reads the chosen lanes from a float32 array, onwards from `index`. The others are 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _locate(context, builder, signature, arguments), INT(4), arguments[2]
        return call(builder, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, *place, FLOATS(None))

    return floats(array, index, chosen), emit


@intrinsic
def store_first(typing: Any, array: Any, index: Any, value: Any, lanes: Any) -> Any:
    """Writes the first so many lanes, which may be more than there are."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, (vector, lanes) = _locate(context, builder, signature, arguments), arguments[2:]
        # Without AVX-512, a masked store costs as much as twenty plain ones.
        with builder.if_else(builder.icmp_signed(">=", lanes, lanes.type(LANES)), True) as (whole, part):
            with whole:
                builder.store(vector, address, align=4)
            with part:
                name, chosen = f"llvm.masked.store.v{LANES}f32.p0", _first(builder, lanes)
                call(builder, name, ir.VoidType(), vector, address, INT(4), chosen)

    return types.void(array, index, value, types.intp), emit


@intrinsic
def load_padded(typing: Any, array: Any, index: Any) -> Any:
    """Reads floats or words from an array with room for every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_locate(context, builder, signature, arguments), align=4)
        return builder.bitcast(loaded, context.get_value_type(signature.return_type))

    return LanesType(array.dtype)(array, index), emit


@intrinsic
def gather(typing: Any, array: Any, places: Any, start: Any) -> Any:
    """Reads the floats that `places` names, from `start` on. On many processors the instruction is slower."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers, listed = (
            context.make_array(kind)(context, builder, it).data
            for kind, it in zip(signature.args[:2], arguments, strict=False)
        )
        listed, result = builder.gep(listed, arguments[2:]), FLOATS(None)
        for lane in map(INT, range(LANES)):
            place = builder.zext(builder.load(builder.gep(listed, [lane])), ir.IntType(64))
            result = builder.insert_element(result, builder.load(builder.gep(numbers, [place])), lane)
        return result

    return floats(array, places, types.intp), emit


@intrinsic
def store_padded(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Writes to an array with room for every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _locate(context, builder, signature, arguments)
        builder.store(builder.bitcast(arguments[2], FLOATS), address, align=4)

    return types.void(array, index, value), emit


@intrinsic
def add_totals(typing: Any, array: Any, index: Any, vectors: Any) -> Any:
    """Adds the totals of four vectors to four places in a row, in half the steps that four `total`s take."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def fold(a: Any, b: Any, lanes: list[int], step: int) -> Any:
            choices = (ir.VectorType(INT, len(lanes))([lane + by for lane in lanes]) for by in (0, step))
            return builder.fadd(*(builder.shuffle_vector(a, b, choice) for choice in choices))

        a, b, c, d = (fold(x, x, list(range(8)), 8) for x in cgutils.unpack_tuple(builder, arguments[2]))
        pairs = (fold(x, y, [0, 8, 1, 9, 4, 12, 5, 13], 2) for x, y in ((a, b), (c, d)))
        halves = fold(next(pairs), next(pairs), [0, 1, 8, 9, 4, 5, 12, 13], 2)
        totals = fold(halves, halves, [0, 1, 2, 3], 4)
        place = builder.bitcast(_locate(context, builder, signature, arguments), totals.type.as_pointer())
        builder.store(builder.fadd(builder.load(place, align=4), totals), place, align=4)

    return types.void(array, index, vectors), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Starts to bring an element into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _locate(context, builder, signature, arguments)
        read, keep_close, data = INT(0), INT(3), INT(1)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep_close, data)

    return types.void(array, index), emit


@instruction(floats, floats)
def splat(builder: Any, scalar: Any) -> Any:
    return scalar


@instruction(words, words)
def splat_word(builder: Any, scalar: Any) -> Any:
    return scalar


@instruction(floats, floats, floats)
def lower_halves(builder: Any, a: Any, b: Any) -> Any:
    """Side by side. On AVX2 this costs nothing, and whatever made only the upper halves is left out."""
    return builder.shuffle_vector(a, b, WORDS([*range(HALF), *range(LANES, LANES + HALF)]))


@instruction(floats, words)
def to_floats(builder: Any, x: Any) -> Any:
    """Of words below 2³¹, rounded to the nearest."""
    return builder.sitofp(x, FLOATS)


@instruction(floats, floats)
def sqrt(builder: Any, x: Any) -> Any:
    return call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, x)


@instruction(mask, words, words)
def at_most(builder: Any, x: Any, bound: Any) -> Any:
    """As signed words, which AVX2 compares in one step."""
    return builder.icmp_signed("<=", x, bound)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return words(), lambda *_: WORDS(list(range(LANES)))


first = instruction(mask, types.intp)(_first)
"""Chooses the first so many lanes."""


@instruction(types.uint16, mask)
def to_bits(builder: Any, chosen: Any) -> Any:
    return builder.bitcast(chosen, BITS)


@instruction(types.intp, mask)
def count(builder: Any, chosen: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(chosen, BITS), ir.IntType(64)))


@intrinsic
def store_compressed(typing: Any, array: Any, index: Any, value: Any, bits: Any) -> Any:
    """Writes the lanes whose bits are set side by side, and counts them. It may write a whole vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, (x, bits) = _locate(context, builder, signature, arguments), arguments[2:]
        features = context.codegen().magic_tuple()[2].split(",")
        if "+avx2" in features and "+avx512f" not in features:
            _store_by_table(context, builder, address, x, bits)
        else:
            # For ARM's SVE, LLVM 22.1 packs each register and then clears the lanes not chosen before.
            on_x86 = builder.module.triple.startswith("x86_64")
            compress = _compress_by_llvm if on_x86 else _compress_by_lane
            builder.store(compress(builder, x, builder.bitcast(bits, MASK)), address, align=4)
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(array, index, value, types.uint16), emit


def _store_by_table(context: Any, builder: Any, address: Any, x: Any, bits: Any) -> None:
    """AVX2 cannot compress, but it can put eight lanes in any order, which a table gives for each byte."""
    half = ir.VectorType(FLOATS.element, 8)
    orders = bytes(lane for byte in range(256) for lane in sorted(range(8), key=lambda it: ~byte >> it & 1))
    table = builder.bitcast(
        context.insert_const_bytes(builder.module, orders), ir.VectorType(ir.IntType(8), 8).as_pointer()
    )
    place = builder.bitcast(address, FLOATS.element.as_pointer())
    for start in (0, 8):
        byte = builder.and_(builder.lshr(builder.zext(bits, INT), INT(start)), INT(255))
        order = builder.zext(builder.load(builder.gep(table, [byte]), align=1), ir.VectorType(INT, 8))
        lanes = builder.shuffle_vector(x, x, order.type(list(range(start, start + 8))))
        packed = call(builder, "llvm.x86.avx2.permps", half, lanes, order)
        builder.store(packed, builder.bitcast(place, half.as_pointer()), align=4)
        place = builder.gep(place, [builder.ctpop(byte)])


def _compress_by_llvm(builder: Any, x: Any, chosen: Any) -> Any:
    # As words, since LLVM aborts on the float version where the processor has no such instruction.
    arguments = builder.bitcast(x, WORDS), chosen, WORDS(None)
    packed = call(builder, f"llvm.experimental.vector.compress.v{LANES}i32", WORDS, *arguments)
    return builder.bitcast(packed, FLOATS)


def _compress_by_lane(builder: Any, x: Any, chosen: Any) -> Any:
    """Writes every lane at the next free place, which only a chosen lane uses up. So nothing branches."""
    packed = cgutils.alloca_once_value(builder, FLOATS(None))
    places = builder.bitcast(packed, FLOATS.element.as_pointer())
    kept, steps, free = builder.select(chosen, x, FLOATS(None)), builder.zext(chosen, WORDS), INT(0)
    for lane in map(INT, range(LANES)):
        builder.store(builder.extract_element(kept, lane), builder.gep(places, [free]))
        free = builder.add(free, builder.extract_element(steps, lane))
    return builder.load(packed)


@instruction(floats, mask, floats, floats)
def where(builder: Any, chosen: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(chosen, then, otherwise)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, a, b, c)


maximum = instruction(floats, floats, floats)(_maximum)
minimum = instruction(floats, floats, floats)(_minimum)
multiply_add = instruction(floats, floats, floats, floats)(_multiply_add)


@instruction(floats, floats, floats, floats)
def clamp(builder: Any, x: Any, low: Any, high: Any) -> Any:
    return _minimum(builder, _maximum(builder, x, low), high)


def _reduce(builder: Any, x: Any, combine: Any) -> Any:
    half = LANES // 2
    while half:
        upper = WORDS([half + lane % half for lane in range(LANES)])
        x = combine(builder, x, builder.shuffle_vector(x, x, upper))
        half //= 2
    return builder.extract_element(x, INT(0))


@instruction(types.float32, floats)
def total(builder: Any, x: Any) -> Any:
    return _reduce(builder, x, ir.IRBuilder.fadd)


@instruction(types.float32, floats)
def largest(builder: Any, x: Any) -> Any:
    return _reduce(builder, x, _maximum)


@instruction(types.float32, floats)
def smallest(builder: Any, x: Any) -> Any:
    return _reduce(builder, x, _minimum)


# Far enough above float32's subnormals that products with the result stay clear of them too.
_NEGLIGIBLE = -60.0
# A minimax fit on |x| ≤ log 2 / 2, with a relative error of 1.1e-7.
_EXP_POLYNOMIAL = (0.00831250753, 0.0418902710, 0.166671157, 0.499992311, 1.0, 1.0)


@instruction(floats, floats)
def exp(builder: Any, x: Any) -> Any:
    """For x ≤ 80, as 2^k · exp(x − k log 2). It is 0 below −60, and NaN stays NaN."""
    # Adding this rounds to a whole number, and leaves it in the lowest bits with the exponent's bias.
    rounder = FLOATS(1.5 * 2**23 + 127)
    rounded = _multiply_add(builder, x, FLOATS(1 / math.log(2)), rounder)
    rest = _multiply_add(builder, builder.fsub(rounded, rounder), FLOATS(-math.log(2)), x)
    series = FLOATS(_EXP_POLYNOMIAL[0])
    for coefficient in _EXP_POLYNOMIAL[1:]:
        series = _multiply_add(builder, series, rest, FLOATS(coefficient))
    power = builder.bitcast(builder.shl(builder.bitcast(rounded, WORDS), WORDS(23)), FLOATS)
    negligible = builder.fcmp_ordered("<", x, FLOATS(_NEGLIGIBLE))
    return builder.select(negligible, FLOATS(None), builder.fmul(series, power))


@instruction(floats, floats)
def log(builder: Any, x: Any) -> Any:
    """For positive x, as k log 2 + 2 atanh((m − 1) / (m + 1)), with x = 2^k · m and √½ ≤ m < √2."""
    bits = builder.bitcast(x, WORDS)
    power = builder.ashr(builder.sub(bits, WORDS(0x3F3504F3)), WORDS(23))
    m = builder.bitcast(builder.sub(bits, builder.shl(power, WORDS(23))), FLOATS)
    ratio = builder.fdiv(builder.fsub(m, FLOATS(1.0)), builder.fadd(m, FLOATS(1.0)))
    series, square = FLOATS(2 / 9), builder.fmul(ratio, ratio)
    for divisor in (7, 5, 3, 1):
        series = _multiply_add(builder, series, square, FLOATS(2 / divisor))
    return _multiply_add(
        builder, builder.sitofp(power, FLOATS), FLOATS(math.log(2)), builder.fmul(series, ratio)
    )
