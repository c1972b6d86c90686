"""Whether a table should be streamed, or cannot be held at all."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nearbayes.errors import InputError
from nearbayes.messages import say
from nearbayes.model.protocol import Settings
from nearbayes.table.files.paths import Files

# Up to this size, one reading is quicker than streaming and takes no more memory.
STREAMED_CELLS = 4_000_000
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def streams(files: Files, kinds: Iterable[type[Settings]], on_cluster: bool) -> bool:
    """Models that keep no rows do, if the table is large or there are workers to share it."""
    light = all(kind.in_parts and not kind.bytes_a_cell for kind in kinds)
    return light and (on_cluster or files.estimated_cells > STREAMED_CELLS)


def require_room(files: Files, kinds: Iterable[type[Settings]]) -> None:
    """Refuse models that hold their training rows, if these rows would not fit in memory."""
    for kind in kinds:
        if (needed := files.estimated_cells * kind.bytes_a_cell) > (limit := memory_limit()):
            raise InputError(
                say(
                    "{name} has about {estimated_cells:,.0f} cells, for which {name2} needs about "
                    "{value:,.1f} GB of memory; there is {value2:,.1f} GB. Use --model bayes, "
                    "which streams, or fewer rows; or shard kNN with `fit --model knn --workers "
                    "N` (or --scheduler ADDRESS).",
                    name=files.name,
                    estimated_cells=files.estimated_cells,
                    name2=kind.name,
                    value=needed / 1000000000.0,
                    value2=limit / 1000000000.0,
                )
            )


def memory_limit() -> float:
    """The least of the machine's bytes, its container's and this process's. Unknown on Windows."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(name)[0] for name in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _GROUP_LIMITS:
        with suppress(OSError, ValueError):  # There is none, or it is "max".
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)
