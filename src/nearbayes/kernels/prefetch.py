"""Asking for memory before it is needed, so that fetching and arithmetic overlap."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start loading the cache line of `array[row, column]`. Past the array's end it is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0])
        address = cgutils.get_item_pointer(context, builder, array, data, values[1:])
        reading, second_cache, not_code = map(ir.IntType(32), (0, 2, 1))
        arguments = [builder.bitcast(address, cgutils.voidptr_t), reading, second_cache, not_code]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, arguments)

    return types.void(array, types.intp, types.intp), emit
