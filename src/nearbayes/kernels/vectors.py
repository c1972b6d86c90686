"""Short vectors as Numba values, so that a kernel can spell out what the processor does.

Arithmetic and comparisons work lane by lane, and a scalar beside a vector fills every lane.
LLVM splits a vector into whatever registers the target has. No index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")

# Six vectors of 32-bit lanes, and one operand, just fit the register file.
LANES = 64 if "+avx512f" in _FEATURES else 16
_REGISTER = 16 if "+avx512f" in _FEATURES else 8
_HAS_BYTE_DOTS = ("+avx512vnni" if _REGISTER == 16 else "+avxvnni") in _FEATURES
_HAS_BYTE_PAIRS = ("+avx512bw" if _REGISTER == 16 else "+avx2") in _FEATURES
# `add_byte_dots` takes signed bytes within ±E, and unsigned ones up to 2E. Without a dot-product
# instruction, x86 adds two products in 16 bits, so 2 x 2E x E must stay below 2^15.
BYTE_EDGE = 90 if _HAS_BYTE_PAIRS and not _HAS_BYTE_DOTS else 127
# Float64 sums are split eight ways on every target, so that all of them round alike.
EXACT_LANES = 8

_I8, _I16, _I32, _I64 = (ir.IntType(width) for width in (8, 16, 32, 64))


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _vector_among(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _pick(builder: Any, vectors: Any, lanes: Any) -> Any:
    """These lanes of one vector, or of two laid end to end."""
    return builder.shuffle_vector(
        vectors[0], vectors[-1], ir.VectorType(_I32, len(lanes))(list(lanes))
    )


def _splat(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, _I32(0))
    return _pick(builder, [first], [0] * lanes)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _suffix(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _filled(context: Any, builder: Any, kinds: Any, values: Any, vector: Vector) -> list[Any]:
    """The operands, with each scalar cast and copied to every lane."""
    return [
        value
        if isinstance(kind, Vector)
        else _splat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _lanewise(function: Any, build: Callable[..., Any], result: Any = None) -> None:
    """Teach Numba a function of two operands, of which at least one is a vector."""

    def typer(left: Any, right: Any) -> Any:
        vector = _vector_among((left, right))
        return vector and Vector(result or vector.dtype, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _vector_among(signature.args)
        return build(builder, *_filled(context, builder, signature.args, values, vector))

    type_callable(function)(lambda _: typer)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(emit)


def _comparison(symbol: str) -> Callable[..., Any]:
    """A comparison that is false wherever either side is NaN."""

    def build(builder: Any, left: Any, right: Any) -> Any:
        whole = isinstance(left.type.element, ir.IntType)
        return (builder.icmp_signed if whole else builder.fcmp_ordered)(symbol, left, right)

    return build


def larger(left: Any, right: Any) -> Any:
    """The larger in each lane; `right` where either is NaN."""


def smaller(left: Any, right: Any) -> Any:
    """The smaller in each lane; `right` where either is NaN."""


_lanewise(operator.add, ir.IRBuilder.fadd)
_lanewise(operator.sub, ir.IRBuilder.fsub)
_lanewise(operator.mul, ir.IRBuilder.fmul)
_lanewise(operator.truediv, ir.IRBuilder.fdiv)
_lanewise(operator.eq, _comparison("=="), types.boolean)
_lanewise(operator.le, _comparison("<="), types.boolean)
_lanewise(larger, lambda builder, a, b: builder.select(_comparison(">")(builder, a, b), a, b))
_lanewise(smaller, lambda builder, a, b: builder.select(_comparison("<")(builder, a, b), a, b))


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """Where `array[index]` lies, for the first two arguments."""
    kind, index_kinds = signature.args[:2]
    index = [
        context.cast(builder, value, index_kind, types.intp)
        for value, index_kind in zip(
            cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True
        )
    ]
    array = context.make_array(kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, pointee.as_pointer())


def _loader(make_type: Callable[[Any], Any]) -> Any:
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind = context.get_value_type(signature.return_type)
            return builder.load(_address(context, builder, signature, values, kind), align=1)

        return make_type(array.dtype)(array, index), emit

    return intrinsic(load)


item = _loader(lambda dtype: dtype)  # `array[index]` without the test for a negative index.
load = _loader(lambda dtype: Vector(dtype, LANES))
load_exact = _loader(lambda dtype: Vector(dtype, EXACT_LANES))
load_four = _loader(lambda dtype: Vector(dtype, 4))


@intrinsic
def load_up_to(_: Any, array: Any, index: Any, count: Any) -> Any:
    """At most `count` values as float64. The other lanes are 0, and their memory is not read."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(context.get_value_type(array.dtype), EXACT_LANES)
        lanes = ir.VectorType(_I64, EXACT_LANES)(list(range(EXACT_LANES)))
        wanted = builder.icmp_signed("<", lanes, _splat(builder, values[2], EXACT_LANES))
        address = _address(context, builder, signature, values, kind)
        name = f"llvm.masked.load.{_suffix(kind)}.p0"
        loaded = _call(builder, name, kind, address, _I32(1), wanted, kind(None))
        return builder.fpext(loaded, ir.VectorType(ir.DoubleType(), EXACT_LANES))

    return Vector(types.float64, EXACT_LANES)(array, index, types.int64), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector's bits, whatever the array's type."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=1)

    return types.void(array, index, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading a cache line. An index outside the array does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, _I8)
        _call(
            builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(_I32, (0, 2, 1))
        )  # Read, to L2, data.

    return types.void(array, index), emit


@intrinsic
def shift_in(_: Any, before: Any, vector: Any) -> Any:
    """Move every lane up one, and fill the first with the last of `before`."""
    lanes = range(vector.lanes - 1, 2 * vector.lanes - 1)
    return vector(vector, vector), lambda _, builder, __, values: _pick(builder, values, lanes)


def _zeros(vector: Vector) -> Any:
    def zeros(_: Any) -> Any:
        return vector(), lambda context, *_: context.get_value_type(vector)(None)

    return intrinsic(zeros)


zeros = _zeros(Vector(types.float32, LANES))
zeros_exact = _zeros(Vector(types.float64, EXACT_LANES))


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    vector = _vector_among((yes, no)) or Vector(no, mask.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_filled(context, builder, (yes, no), values[1:], vector))

    return vector(mask, yes, no), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A comparison's result as an integer, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), _I64)

    return types.int64(mask), emit


def _llvm(name: str, builder: Any, values: Any) -> Any:
    return _call(builder, f"llvm.{name}.{_suffix(values[0].type)}", values[0].type, *values)


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, values: _llvm("fabs", builder, values)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    """`left * right + total`, with one rounding where the processor can, else two."""
    return total(left, right, total), lambda _, builder, __, all: _llvm("fmuladd", builder, all)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any], lanes: int) -> Any:
    """Combine the upper half of a vector with the lower, until this many lanes are left."""
    while (half := vector.type.count // 2) >= lanes:
        halves = range(half), range(half, 2 * half)
        vector = combine(builder, *(_pick(builder, [vector], part) for part in halves))
    return vector


def _minimum(builder: Any, left: Any, right: Any) -> Any:
    return _llvm("smin", builder, (left, right))


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.extract_element(_fold(builder, values[0], combine, 1), _I32(0))

        return vector.dtype(vector), emit

    return intrinsic(reduce)


lane_sum = _reduction(ir.IRBuilder.fadd)
lane_minimum = _reduction(_minimum)


@intrinsic
def any_at_most(_: Any, vector: Any, bound: Any) -> Any:
    """Whether the bits of any 32-bit lane, read as an int32, are at most `bound`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lowest = _fold(
            builder, builder.bitcast(values[0], ir.VectorType(_I32, LANES)), _minimum, _REGISTER
        )
        mask = builder.icmp_signed("<=", lowest, _splat(builder, values[1], _REGISTER))
        return builder.icmp_unsigned(
            "!=", builder.bitcast(mask, ir.IntType(_REGISTER)), ir.IntType(_REGISTER)(0)
        )

    return types.boolean(vector, types.int32), emit


def _byte_dots(builder: Any, totals: Any, unsigned: Any, signed: Any) -> Any:
    """`add_byte_dots` for one register, in the best instructions that the target has."""
    kind, lanes = totals.type, totals.type.count
    if _HAS_BYTE_DOTS:
        name = f"llvm.x86.avx512.vpdpbusd.{32 * lanes}"
        return _call(builder, name, kind, totals, unsigned, signed)
    shorts = ir.VectorType(_I16, 2 * lanes)
    if _HAS_BYTE_PAIRS:
        names = {
            8: ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
            16: ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
        }[lanes]
        octets = (builder.bitcast(v, ir.VectorType(_I8, 4 * lanes)) for v in (unsigned, signed))
        pairs = _call(builder, f"llvm.x86.{names[0]}", shorts, *octets)
        fours = _call(builder, f"llvm.x86.{names[1]}", kind, pairs, shorts([1] * shorts.count))
        return builder.add(totals, fours)
    # Widened to 16 bits, so nothing saturates: first bytes 0 and 2 of each lane, then 1 and 3.
    unsigned, signed = builder.bitcast(unsigned, shorts), builder.bitcast(signed, shorts)
    eight = shorts([8] * shorts.count)
    for left, right in (
        (builder.shl(unsigned, eight), builder.shl(signed, eight)),
        (unsigned, signed),
    ):
        wide = ir.VectorType(_I32, shorts.count)
        left, right = builder.lshr(left, eight), builder.ashr(right, eight)
        products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
        pairs = (_pick(builder, [products], range(odd, wide.count, 2)) for odd in (0, 1))
        totals = builder.add(totals, builder.add(*pairs))
    return totals


@intrinsic
def add_byte_dots(_: Any, totals: Any, unsigned: Any, signed: Any) -> Any:
    """Add to each lane the dot product of its four `unsigned` bytes with the four `signed`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = _splat(builder, values[2], _REGISTER)
        parts = []
        for start in range(0, LANES, _REGISTER):
            lanes = range(start, start + _REGISTER)
            sums, rows = _pick(builder, values[:1], lanes), _pick(builder, values[1:2], lanes)
            parts.append(_byte_dots(builder, sums, rows, word))
        while len(parts) > 1:
            joined = range(2 * parts[0].type.count)
            parts = [_pick(builder, parts[at : at + 2], joined) for at in range(0, len(parts), 2)]
        return parts[0]

    return totals(totals, unsigned, types.int32), emit
