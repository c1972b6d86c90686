"""Intrinsics for dot products of bytes. A word is a 32-bit lane that holds four bytes.

A sum of products begins with `start_dots`, grows by `add_dots` and ends with `finish_dots`. Where
x86 has no dot-product instruction (VNNI), it is kept as two 16-bit halves, one for each pair of
bytes. That saves a multiplication in every step, but a half that overflows comes out 2^16 too low.

x86 multiplies unsigned bytes by signed ones. ARM needs both signed, and has its code in `neon`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nearbayes.kernels import neon
from nearbayes.kernels.simd import (
    CPU_FEATURES,
    I8,
    I16,
    I32,
    I64,
    IS_AARCH64,
    LANES,
    REGISTER_LANES,
    TILE,
    Vector,
    address_of,
    broadcast,
    call,
    shuffle,
    type_suffix,
)

_HAS_AVX512 = REGISTER_LANES == 16
_HAS_VNNI = ("+avx512vnni" if _HAS_AVX512 else "+avxvnni") in CPU_FEATURES
SUMS_IN_HALVES = ("+avx512bw" if _HAS_AVX512 else "+avx2") in CPU_FEATURES and not _HAS_VNNI
# With E for this limit, `add_dots` takes signed bytes within ±E, and unsigned ones up to 2E. In
# halves, the sum of two products saturates, so 2 x 2E x E must stay below 2^15.
MAX_CODE = 90 if SUMS_IN_HALVES else 127
ZERO_POINT = 0 if IS_AARCH64 else MAX_CODE  # A point's byte is its code plus this.

# One register, seen three ways.
_BYTES = ir.VectorType(I8, 4 * REGISTER_LANES)
_SHORTS = ir.VectorType(I16, 2 * REGISTER_LANES)
_WORDS = ir.VectorType(I32, REGISTER_LANES)


def _by_register(build: Callable[..., Any], builder: Any, values: Any) -> Any:
    """Apply `build` to each register of the vectors. A single word is broadcast."""
    parts = []
    for start in range(0, LANES, REGISTER_LANES):
        operands = []
        for value in values:
            if value.type == I32:
                operands.append(broadcast(builder, value, REGISTER_LANES))
            else:
                operands.append(shuffle(builder, [value], range(start, start + REGISTER_LANES)))
        parts.append(builder.bitcast(build(builder, *operands), _WORDS))
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [shuffle(builder, parts[i : i + 2], both) for i in range(0, len(parts), 2)]
    return parts[0]


def _define(build: Callable[..., Any], *arg_types: Any) -> Any:
    """An intrinsic's signature and codegen. It is mapped over any tuples among the operands."""
    tuple_sizes = [len(arg_type) for arg_type in arg_types if isinstance(arg_type, types.UniTuple)]
    size = max(tuple_sizes, default=0)
    words = Vector(types.int32, LANES)
    result_type = types.UniTuple(words, size) if size else words

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not size:
            return _by_register(build, builder, values)
        arguments = []
        for arg_type, value in zip(arg_types, values, strict=True):
            is_tuple = isinstance(arg_type, types.UniTuple)
            arguments.append(cgutils.unpack_tuple(builder, value) if is_tuple else [value] * size)
        results = [
            _by_register(build, builder, operands) for operands in zip(*arguments, strict=True)
        ]
        return context.make_tuple(builder, result_type, results)

    return result_type(*arg_types), codegen


def _add(builder: Any, left: Any, right: Any) -> Any:
    lane_type = _SHORTS if SUMS_IN_HALVES else _WORDS
    return builder.add(builder.bitcast(left, lane_type), builder.bitcast(right, lane_type))


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """In each word, the dot product of two pairs of signed 16-bit numbers."""
    if SUMS_IN_HALVES:
        name = "avx512.pmaddw.d.512" if _HAS_AVX512 else "avx2.pmadd.wd"
        return call(builder, f"llvm.x86.{name}", _WORDS, left, right)
    wide = ir.VectorType(I32, _SHORTS.count)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    even = shuffle(builder, [products], range(0, wide.count, 2))
    odd = shuffle(builder, [products], range(1, wide.count, 2))
    return builder.add(even, odd)


def _widen(builder: Any, words: Any, shift_right: Callable[..., Any]) -> list[Any]:
    """As 16-bit numbers: bytes 0 and 2 of each word, then bytes 1 and 3."""
    shorts = builder.bitcast(words, _SHORTS)
    eight = _SHORTS([8] * _SHORTS.count)
    return [shift_right(builder.shl(shorts, eight), eight), shift_right(shorts, eight)]


def _add_dots(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    if _HAS_VNNI:
        name = f"llvm.x86.avx512.vpdpbusd.{32 * REGISTER_LANES}"
        return call(builder, name, _WORDS, sums, unsigned, signed)
    if SUMS_IN_HALVES:
        name = "avx512.pmaddubs.w.512" if _HAS_AVX512 else "avx2.pmadd.ub.sw"
        operands = builder.bitcast(unsigned, _BYTES), builder.bitcast(signed, _BYTES)
        return _add(builder, sums, call(builder, f"llvm.x86.{name}", _SHORTS, *operands))
    lefts = _widen(builder, unsigned, builder.lshr)
    rights = _widen(builder, signed, builder.ashr)
    for left, right in zip(lefts, rights, strict=True):
        sums = builder.add(sums, _pair_products(builder, left, right))
    return sums


def _finish_dots(builder: Any, sums: Any) -> Any:
    if not SUMS_IN_HALVES:
        return sums
    ones = _SHORTS([1] * _SHORTS.count)
    return _pair_products(builder, builder.bitcast(sums, _SHORTS), ones)


def _subtract_minima(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    operands = builder.bitcast(left, _BYTES), builder.bitcast(right, _BYTES)
    minima = call(builder, f"llvm.umin.{type_suffix(_BYTES)}", _BYTES, *operands)
    minus_ones = _WORDS([-1] * REGISTER_LANES)
    return _add_dots(builder, sums, builder.bitcast(minima, _WORDS), minus_ones)


def _add_squared_differences(builder: Any, totals: Any, left: Any, right: Any) -> Any:
    lefts = _widen(builder, left, builder.lshr)
    rights = _widen(builder, right, builder.lshr)
    for differences in map(builder.sub, lefts, rights):
        totals = builder.add(totals, _pair_products(builder, differences, differences))
    return totals


def _for_target(default: Callable[..., Any], on_arm: Callable[..., Any]) -> Callable[..., Any]:
    return partial(on_arm, CPU_FEATURES) if IS_AARCH64 else default


def _addresses(
    context: Any, builder: Any, array_type: Any, array: Any, indices: Any, pointee: Any
) -> Any:
    """A pointer to `array[index]` for each of the indices."""
    for index in indices:
        index_type = types.UniTuple(types.int64, len(index))
        values = array, context.make_tuple(builder, index_type, index)
        yield address_of(context, builder, (array_type, index_type), values, pointee)


def _forbid_unrolling(branch: Any) -> None:
    """Mark the loop that this branch closes."""
    module = branch.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    # LLVM knows a loop's metadata node by its naming itself first.
    loop = ir.MDValue(module, [hint, hint], name=str(len(module.metadata)))
    loop.operands = loop, hint
    branch.set_metadata("llvm.loop", loop)


def _word_loop(accumulate: Callable[..., Any]) -> Any:
    """The innermost loop, written out because LLVM's unrolling slows short rows by a third."""

    def scan(
        _: Any, sums: Any, panels: Any, panel: Any, words: Any, queries: Any, span: Any
    ) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            start, stop = cgutils.unpack_tuple(builder, values[5])
            vector_type = context.get_value_type(sums.dtype)
            panel_index = [(values[2], I64(0), I64(0))]
            (points,) = _addresses(context, builder, panels, values[1], panel_index, vector_type)
            row_indices = [(query, I64(0)) for query in cgutils.unpack_tuple(builder, values[4])]
            query_rows = list(_addresses(context, builder, words, values[3], row_indices, I32))
            totals = cgutils.alloca_once_value(builder, values[0])
            counter = cgutils.alloca_once_value(builder, start)
            loop = builder.append_basic_block()
            after_loop = builder.append_basic_block()
            builder.branch(loop)

            builder.position_at_end(loop)
            word = builder.load(counter)
            point_words = builder.load(builder.gep(points, [word]), align=4)
            old_totals = cgutils.unpack_tuple(builder, builder.load(totals))
            new_totals = []
            for total, query_row in zip(old_totals, query_rows, strict=True):
                query_word = builder.load(builder.gep(query_row, [word]))
                operands = total, point_words, query_word
                new_totals.append(_by_register(accumulate, builder, operands))
            builder.store(context.make_tuple(builder, sums, new_totals), totals)
            next_word = builder.add(word, I64(1))
            builder.store(next_word, counter)
            goes_on = builder.icmp_signed("<", next_word, stop)
            _forbid_unrolling(builder.cbranch(goes_on, loop, after_loop))

            builder.position_at_end(after_loop)
            return builder.load(totals)

        span_type = types.UniTuple(types.int64, 2)
        return sums(sums, panels, types.int64, words, queries, span_type), codegen

    return intrinsic(scan)


# Each takes `(sums, panels, panel, words, queries, (start, stop))`. It goes over that range of
# words, which is not empty, in `panels[panel]` and in each of a tile of queries' rows of `words`.
# One adds the panel's bytes times the query's signed ones. The other subtracts the smaller bytes.
add_dots = _word_loop(_for_target(_add_dots, neon.add_dots))
subtract_minima = _word_loop(_for_target(_subtract_minima, neon.subtract_minima))


@intrinsic
def start_dots(_: Any, point_offsets: Any, query_offsets: Any) -> Any:
    """The points' offsets plus each query's, half by half if sums are kept in halves."""
    return _define(_add, point_offsets, query_offsets)


@intrinsic
def finish_dots(_: Any, sums: Any) -> Any:
    """The sums as int32. Halves are read as signed."""
    return _define(_finish_dots, sums)


@intrinsic
def add_squared_differences(_: Any, totals: Any, left: Any, right: Any) -> Any:
    """Add to each int32 lane the squared distance between two sets of four bytes."""
    build = _for_target(_add_squared_differences, neon.add_squared_differences)
    return _define(build, totals, left, right)


@intrinsic
def tile_of(_: Any, array: Any) -> Any:
    """The first TILE values of an int64 array, as a tuple. Its length is not checked."""
    result_type = types.UniTuple(types.int64, TILE)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.bitcast(data, context.get_value_type(result_type).as_pointer()))

    return result_type(array), codegen


@intrinsic
def gather(_: Any, array: Any, rows: Any, column: Any) -> Any:
    """The int32 `array[row, column]` for each of a tuple of rows."""
    result_type = types.UniTuple(types.int32, len(rows))

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        indices = [(row, values[2]) for row in cgutils.unpack_tuple(builder, values[1])]
        addresses = _addresses(context, builder, array, values[0], indices, I32)
        return context.make_tuple(builder, result_type, list(map(builder.load, addresses)))

    return result_type(array, rows, types.int64), codegen


@intrinsic
def add_saturating(_: Any, bounds: Any, amount: Any) -> Any:
    """Add to each of a tuple of int32, stopping at the largest int32."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = [
            call(builder, "llvm.sadd.sat.i32", I32, bound, values[1])
            for bound in cgutils.unpack_tuple(builder, values[0])
        ]
        return context.make_tuple(builder, bounds, sums)

    return bounds(bounds, types.int32), codegen


def _tile_addresses(context: Any, builder: Any, array_type: Any, values: Any) -> Any:
    indices = [(values[1], I64(slot), I64(0)) for slot in range(TILE)]
    return _addresses(context, builder, array_type, values[0], indices, ir.VectorType(I32, LANES))


@intrinsic
def add_tile(_: Any, scores: Any, panel: Any, tile: Any) -> Any:
    """A tuple of int32 vectors plus `scores[panel]`, which is (TILE, LANES)."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _tile_addresses(context, builder, scores, values)
        stored = (builder.load(address, align=4) for address in addresses)
        sums = map(builder.add, stored, cgutils.unpack_tuple(builder, values[2]))
        return context.make_tuple(builder, tile, list(sums))

    return tile(scores, types.int64, tile), codegen


@intrinsic
def store_tile(_: Any, scores: Any, panel: Any, tile: Any) -> Any:
    """Write a tuple of int32 vectors to `scores[panel]`."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vectors = cgutils.unpack_tuple(builder, values[2])
        addresses = _tile_addresses(context, builder, scores, values)
        for vector, address in zip(vectors, addresses, strict=True):
            builder.store(vector, address, align=4)

    return types.void(scores, types.int64, tile), codegen
