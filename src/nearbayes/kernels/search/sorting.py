"""Sorting the lanes of a vector without a branch, by Batcher's bitonic network."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from nearbayes.kernels.simd import FLOAT64_LANES, shuffle


def _stages(n_wires: int) -> Iterator[int]:
    """In each stage wire i meets wire i XOR this number, and the lower takes the smaller value."""
    for level in range(1, n_wires.bit_length()):
        yield 2**level - 1  # Two sorted runs meet, one of them reversed.
        yield from (2**bit for bit in reversed(range(level - 1)))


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
            smaller, larger = (
                builder.select(builder.fcmp_ordered(symbol, current, partners), current, partners)
                for symbol in "<>"
            )
            is_lower = mask_type([wire < wire ^ stage for wire in wires])
            current = builder.select(is_lower, smaller, larger)
        return shuffle(builder, [current], [wires.index(wire) for wire in range(vector.lanes)])

    return vector(vector), codegen
