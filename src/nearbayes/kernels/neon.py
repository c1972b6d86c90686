"""LLVM code for dot products of signed bytes on 64-bit ARM, one 128-bit register at a time.

Each operand is a register of four 32-bit words. `features` are the target's, in LLVM's notation.
With "+dotprod", one instruction multiplies sixteen pairs of bytes and adds them to four sums.
Without it, four instructions do.
"""

from typing import Any

from llvmlite import ir

from nearbayes.kernels.simd import I8, I16, I32, call, shuffle

_BYTES = ir.VectorType(I8, 16)
_SHORTS = ir.VectorType(I16, 8)
_WORDS = ir.VectorType(I32, 4)


def add_dots(features: list[str], builder: Any, sums: Any, left: Any, right: Any) -> Any:
    """Add to each sum the dot product of two words' bytes, which are within ±127."""
    operands = _as_bytes(builder, left, right)
    if "+dotprod" in features:
        return _dot(features, builder, "sdot", sums, operands)
    # Two products fit a signed 16-bit lane, since 2 x 127² is below 2^15.
    pairs = _call(builder, "addp.v8i16", _SHORTS, *_products(builder, "smull", operands))
    return builder.add(sums, _call(builder, "saddlp.v4i32.v8i16", _WORDS, pairs))


def subtract_minima(features: list[str], builder: Any, sums: Any, left: Any, right: Any) -> Any:
    """Subtract from each sum the smaller of each two bytes of two words."""
    minima = call(builder, "llvm.smin.v16i8", _BYTES, *_as_bytes(builder, left, right))
    if "+dotprod" in features:
        return _dot(features, builder, "sdot", sums, [minima, _BYTES([-1] * 16)])
    pairs = _call(builder, "saddlp.v8i16.v16i8", _SHORTS, minima)
    return builder.sub(sums, _call(builder, "saddlp.v4i32.v8i16", _WORDS, pairs))


def add_squared_differences(
    features: list[str], builder: Any, sums: Any, left: Any, right: Any
) -> Any:
    """Add to each sum the squared distance between two words' bytes."""
    # A difference can reach 254, so its size is read as an unsigned byte.
    sizes = _call(builder, "sabd.v16i8", _BYTES, *_as_bytes(builder, left, right))
    if "+dotprod" in features:
        return _dot(features, builder, "udot", sums, [sizes, sizes])
    # Two such squares would overflow 16 bits, so they are widened as they are added.
    squares = _products(builder, "umull", [sizes, sizes])
    pairs = [_call(builder, "uaddlp.v4i32.v8i16", _WORDS, half) for half in squares]
    return builder.add(sums, _call(builder, "addp.v4i32", _WORDS, *pairs))


def _as_bytes(builder: Any, *registers: Any) -> list[Any]:
    return [builder.bitcast(register, _BYTES) for register in registers]


def _call(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    return call(builder, f"llvm.aarch64.neon.{name}", return_type, *values)


def _products(builder: Any, instruction: str, operands: list[Any]) -> list[Any]:
    """The 16-bit products of the first eight pairs of bytes, and those of the last eight."""
    products = []
    for lanes in (range(8), range(8, 16)):
        halves = [shuffle(builder, [operand], lanes) for operand in operands]
        products.append(_call(builder, f"{instruction}.v8i16", _SHORTS, *halves))
    return products


def _dot(features: list[str], builder: Any, instruction: str, sums: Any, operands: Any) -> Any:
    _require_features(builder.function, features)
    return _call(builder, f"{instruction}.v4i32.v16i8", _WORDS, sums, *operands)


def _require_features(function: Any, features: list[str]) -> None:
    """Compile a function for features that Numba does not know the processor has.

    LLVM aborts on an instruction that its function's target lacks. So the function must not be
    forced inline: LLVM then inlines it only into a caller that has the same features.
    """
    function.attributes.discard("alwaysinline")
    function.attributes.add("inlinehint")
    listed = ",".join(filter(None, features))
    # llvmlite's own `add` refuses any attribute that has a value.
    set.add(function.attributes, f'"target-features"="{listed}"')
