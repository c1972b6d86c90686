"""Sorting the lanes of a vector without a branch, by Batcher's bitonic network."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from nearbayes.kernels.simd import FLOAT64_LANES, call, shuffle, type_suffix


def _stages(n_wires: int) -> Iterator[int]:
    """In each stage wire i meets wire i XOR this number, and the lower takes the smaller value."""
    for level in range(1, n_wires.bit_length()):
        yield 2**level - 1  # Two sorted runs meet, one of them reversed.
        yield from (2**bit for bit in reversed(range(level - 1)))


def _extremum(builder: Any, name: str, left: Any, right: Any) -> Any:
    """One instruction. LLVM would merge comparisons and selections into slow shuffles of masks."""
    result = call(builder, f"llvm.{name}.{type_suffix(left.type)}", left.type, left, right)
    result.fastmath.add("nnan")
    return result


@intrinsic
def sort_lanes(_: Any, vector: Any) -> Any:
    """A float64 vector in ascending order. It must hold no NaN."""
    # Most stages join close wires. Those are put in different registers, and so need no shuffle.
    n_registers = vector.lanes // FLOAT64_LANES
    wires = sorted(range(vector.lanes), key=lambda wire: wire % n_registers)  # by lane
    mask_type = ir.VectorType(ir.IntType(1), vector.lanes)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (current,) = values
        for stage in _stages(vector.lanes):
            partners = shuffle(builder, [current], [wires.index(wire ^ stage) for wire in wires])
            smaller = _extremum(builder, "minnum", current, partners)
            larger = _extremum(builder, "maxnum", current, partners)
            is_lower = mask_type([wire < wire ^ stage for wire in wires])
            current = builder.select(is_lower, smaller, larger)
        return shuffle(builder, [current], [wires.index(wire) for wire in range(vector.lanes)])

    return vector(vector), codegen
