"""SIMD vectors as Numba values, with intrinsics that spell out what the processor does.

Arithmetic and comparisons work lane by lane, and a scalar operand is broadcast to every lane.
LLVM splits a vector into whatever registers the target has. No index is checked.

An intrinsic is a function of the argument *types*. It returns a signature and a `codegen`
function, which emits LLVM instructions for the argument *values*.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from nearbayes.kernels import processor

IS_AARCH64 = processor.is_aarch64()
CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
if config.CPU_FEATURES is None and processor.has_dotprod():  # unless the user chose the features
    CPU_FEATURES.append("+dotprod")
REGISTER_LANES = 4 if IS_AARCH64 else 16 if "+avx512f" in CPU_FEATURES else 8  # of 32 bits each
# A vector of 32-bit values has LANES lanes. TILE such vectors, and the operands that are added to
# them, fit the register file. NEON's 32 registers hold as much as AVX2's 16.
LANES = 64 if REGISTER_LANES == 16 else 16
TILE = 6 if REGISTER_LANES == 16 else 5
# Float64 sums are split eight ways on every target, so that they round alike everywhere.
FLOAT64_LANES = 8

I8 = ir.IntType(8)
I16 = ir.IntType(16)
I32 = ir.IntType(32)
I64 = ir.IntType(64)


class Vector(types.Type):
    """Numba's type for a SIMD vector."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane_type, vector.lanes))


# Pieces of LLVM code that the intrinsics are made of.


def shuffle(builder: Any, vectors: Any, lanes: Any) -> Any:
    """These lanes of one vector, or of two laid end to end."""
    mask = ir.VectorType(I32, len(lanes))(list(lanes))
    return builder.shuffle_vector(vectors[0], vectors[-1], mask)


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, I32(0))
    return shuffle(builder, [first], [0] * lanes)


def call(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    function_type = ir.FunctionType(return_type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), values)


def type_suffix(vector_type: Any) -> str:
    """The ending by which LLVM names an intrinsic's overload, such as "v8f64"."""
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


def address_of(context: Any, builder: Any, arg_types: Any, values: Any, pointee: Any) -> Any:
    """A pointer to `array[index]`, where those are the first two arguments."""
    array_type, index_types = arg_types[:2]
    index_values = cgutils.unpack_tuple(builder, values[1])
    index = [
        context.cast(builder, value, index_type, types.intp)
        for value, index_type in zip(index_values, index_types, strict=True)
    ]
    array = context.make_array(array_type)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, pointee.as_pointer())


def _call_overload(name: str, builder: Any, values: Any) -> Any:
    """Call an LLVM intrinsic whose result has the type of its first operand."""
    return call(builder, f"llvm.{name}.{type_suffix(values[0].type)}", values[0].type, *values)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any], lanes: int) -> Any:
    """Combine the upper half of a vector with the lower, until this many lanes are left."""
    while (half := vector.type.count // 2) >= lanes:
        lower = shuffle(builder, [vector], range(half))
        upper = shuffle(builder, [vector], range(half, 2 * half))
        vector = combine(builder, lower, upper)
    return vector


def _if_else(
    builder: Any, condition: Any, if_true: Any, if_false: Any, likely: bool | None = None
) -> Any:
    """The value of one of two branches, which are functions. The other is not run."""
    incoming = []
    with builder.if_else(condition, likely) as branches:
        for branch, build in zip(branches, (if_true, if_false), strict=True):
            with branch:
                incoming.append((build(), builder.block))
    result = builder.phi(incoming[0][0].type)
    for value, block in incoming:
        result.add_incoming(value, block)
    return result


def _first_vector(arg_types: Any) -> Any:
    return next((arg_type for arg_type in arg_types if isinstance(arg_type, Vector)), None)


def _as_vectors(context: Any, builder: Any, arg_types: Any, values: Any, vector: Vector) -> Any:
    """The operands, with each scalar cast and broadcast to the type `vector`."""
    operands = []
    for arg_type, value in zip(arg_types, values, strict=True):
        if isinstance(arg_type, Vector):
            operands.append(value)
        else:
            scalar = context.cast(builder, value, arg_type, vector.dtype)
            operands.append(broadcast(builder, scalar, vector.lanes))
    return operands


# Operators.


def _register_binary(function: Any, build: Callable[..., Any], result_dtype: Any = None) -> None:
    """Teach Numba a lane-wise function of two operands, of which at least one is a vector."""

    def typer(left: Any, right: Any) -> Vector | None:
        vector = _first_vector((left, right))
        return None if vector is None else Vector(result_dtype or vector.dtype, vector.lanes)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _first_vector(signature.args)
        return build(builder, *_as_vectors(context, builder, signature.args, values, vector))

    type_callable(function)(lambda _: typer)
    for arg_types in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *arg_types)(codegen)


def _arithmetic(name: str) -> Callable[..., Any]:
    def build(builder: Any, left: Any, right: Any) -> Any:
        is_integer = isinstance(left.type.element, ir.IntType)
        return getattr(builder, name if is_integer else f"f{name}")(left, right)

    return build


def _comparison(symbol: str) -> Callable[..., Any]:
    """A comparison that is false wherever either side is NaN."""

    def build(builder: Any, left: Any, right: Any) -> Any:
        is_integer = isinstance(left.type.element, ir.IntType)
        compare = builder.icmp_signed if is_integer else builder.fcmp_ordered
        return compare(symbol, left, right)

    return build


def _left_if(symbol: str) -> Callable[..., Any]:
    def build(builder: Any, left: Any, right: Any) -> Any:
        return builder.select(_comparison(symbol)(builder, left, right), left, right)

    return build


def maximum(left: Any, right: Any) -> Any:
    """The larger in each lane. Unlike NumPy's, it gives `right` where either is NaN."""


def minimum(left: Any, right: Any) -> Any:
    """The smaller in each lane. Unlike NumPy's, it gives `right` where either is NaN."""


_register_binary(operator.add, _arithmetic("add"))
_register_binary(operator.sub, _arithmetic("sub"))
_register_binary(operator.mul, _arithmetic("mul"))
_register_binary(operator.truediv, ir.IRBuilder.fdiv)
_register_binary(operator.eq, _comparison("=="), types.boolean)
_register_binary(operator.le, _comparison("<="), types.boolean)
_register_binary(maximum, _left_if(">"))
_register_binary(minimum, _left_if("<"))


# Loads and stores. An index is always a tuple.


def _loader(result_type: Callable[[Any], Any]) -> Any:
    def load(_: Any, array: Any, index: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointee = context.get_value_type(signature.return_type)
            address = address_of(context, builder, signature.args, values, pointee)
            return builder.load(address, align=1)

        return result_type(array.dtype)(array, index), codegen

    return intrinsic(load)


def loader(lanes: int) -> Any:
    """An intrinsic that loads a vector of this many lanes."""
    return _loader(lambda dtype: Vector(dtype, lanes))


item = _loader(lambda dtype: dtype)  # `array[index]`, without the test for a negative index
load = loader(LANES)
load_eight = loader(FLOAT64_LANES)
load_four = loader(4)


@intrinsic
def load_masked(_: Any, array: Any, index: Any, count: Any) -> Any:
    """At most `count` values as float64. The other lanes are 0, and their memory is not read.

    Given a pair of arrays, it reads the first unless that is empty.
    """

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def read(array_type: Any, source: Any) -> Any:
            vector = ir.VectorType(context.get_value_type(array_type.dtype), FLOAT64_LANES)
            address = address_of(context, builder, (array_type, index), (source, values[1]), vector)

            def read_all() -> Any:
                return builder.load(address, align=1)

            def read_part() -> Any:
                lanes = ir.VectorType(I64, FLOAT64_LANES)(list(range(FLOAT64_LANES)))
                mask = builder.icmp_signed("<", lanes, broadcast(builder, values[2], FLOAT64_LANES))
                name = f"llvm.masked.load.{type_suffix(vector)}.p0"
                return call(builder, name, vector, address, I32(1), mask, vector(None))

            is_full = builder.icmp_signed(">=", values[2], I64(FLOAT64_LANES))
            loaded = _if_else(builder, is_full, read_all, read_part, likely=True)
            return builder.fpext(loaded, ir.VectorType(ir.DoubleType(), FLOAT64_LANES))

        if isinstance(array, types.Array):
            return read(array, values[0])
        first, second = cgutils.unpack_tuple(builder, values[0])
        first_size = context.make_array(array[0])(context, builder, first).nitems
        use_first = cgutils.is_not_null(builder, first_size)
        return _if_else(
            builder, use_first, lambda: read(array[0], first), lambda: read(array[1], second)
        )

    return Vector(types.float64, FLOAT64_LANES)(array, index, types.int64), codegen


@intrinsic
def load_bits(_: Any, array: Any, index: Any) -> Any:
    """A mask of LANES lanes from an array of bytes, with lane 0 in the first byte's lowest bit."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature.args, values, ir.IntType(LANES))
        return builder.bitcast(builder.load(address, align=1), ir.VectorType(ir.IntType(1), LANES))

    return Vector(types.boolean, LANES)(array, index), codegen


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector's bits, whatever the array's type."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature.args, values, values[2].type)
        builder.store(values[2], address, align=1)

    return types.void(array, index, vector), codegen


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading a cache line. An index outside the array does no harm."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature.args, values, I8)
        read_data_into_l2 = map(I32, (0, 2, 1))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *read_data_into_l2)

    return types.void(array, index), codegen


# Lane-wise functions.


def _zeros(vector: Vector) -> Any:
    def zeros(_: Any) -> Any:
        return vector(), lambda context, *_: context.get_value_type(vector)(None)

    return intrinsic(zeros)


zeros_float32 = _zeros(Vector(types.float32, LANES))
zeros_int32 = _zeros(Vector(types.int32, LANES))
zeros_float64 = _zeros(Vector(types.float64, FLOAT64_LANES))


@intrinsic
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    vector = _first_vector((if_true, if_false)) or Vector(if_false, mask.lanes)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = _as_vectors(context, builder, (if_true, if_false), values[1:], vector)
        return builder.select(values[0], *choices)

    return vector(mask, if_true, if_false), codegen


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, values: _call_overload("fabs", builder, values)


@intrinsic
def rint(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, values: _call_overload("rint", builder, values)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    """`left * right + total`, with one rounding where the processor can, else two."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _as_vectors(context, builder, signature.args, values, total)
        return _call_overload("fmuladd", builder, operands)

    return total(left, right, total), codegen


def _conversion(dtype: Any) -> Any:
    def convert(_: Any, vector: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result_type = context.get_value_type(signature.return_type)
            if vector.dtype == types.uint8:
                return builder.zext(values[0], result_type)
            if vector.dtype == types.int32:
                return builder.sitofp(values[0], result_type)
            if dtype == types.float32:
                return builder.fptrunc(values[0], result_type)
            integers = builder.fptosi(values[0], ir.VectorType(I32, result_type.count))
            return builder.trunc(integers, result_type)

        return Vector(dtype, vector.lanes)(vector), codegen

    return intrinsic(convert)


as_float32 = _conversion(types.float32)  # from float64 or int32
as_int32 = _conversion(types.int32)  # from bytes, or from floats, whose fractions are dropped
as_bytes = _conversion(types.uint8)  # from floats; values wrap around


# Functions across lanes.


@intrinsic
def shift_in(_: Any, previous: Any, vector: Any) -> Any:
    """Move every lane up one, and fill the first with the last of `previous`."""
    lanes = range(vector.lanes - 1, 2 * vector.lanes - 1)
    return vector(vector, vector), lambda _, builder, __, values: shuffle(builder, values, lanes)


@intrinsic
def bitmask(_: Any, mask: Any) -> Any:
    """A comparison's result as an integer, with lane 0 in the lowest bit."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), I64)

    return types.int64(mask), codegen


@intrinsic
def popcount(_: Any, integer: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


def _signed_minimum(builder: Any, left: Any, right: Any) -> Any:
    return _call_overload("smin", builder, (left, right))


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce_lanes(_: Any, vector: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.extract_element(_fold(builder, values[0], combine, 1), I32(0))

        return vector.dtype(vector), codegen

    return intrinsic(reduce_lanes)


lane_sum = _reduction(_arithmetic("add"))
lane_minimum = _reduction(_signed_minimum)  # of integers


@intrinsic
def any_at_most(_: Any, vectors: Any, bounds: Any) -> Any:
    """Whether any 32-bit lane, read as an int32, is at most its vector's bound. Both are tuples."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector_values = cgutils.unpack_tuple(builder, values[0])
        bound_values = cgutils.unpack_tuple(builder, values[1])
        masks = []
        for vector, bound in zip(vector_values, bound_values, strict=True):
            integers = builder.bitcast(vector, ir.VectorType(I32, LANES))
            minima = _fold(builder, integers, _signed_minimum, REGISTER_LANES)
            masks.append(
                builder.icmp_signed("<=", minima, broadcast(builder, bound, REGISTER_LANES))
            )
        mask = builder.bitcast(reduce(builder.or_, masks), ir.IntType(REGISTER_LANES))
        return cgutils.is_not_null(builder, mask)

    return types.boolean(vectors, bounds), codegen
