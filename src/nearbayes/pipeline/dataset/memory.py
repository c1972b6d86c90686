"""Whether a table should be streamed, or cannot be held at all."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.io.inputs import InputFiles
from nearbayes.models.protocol import Settings

# Up to this size, one reading is quicker than streaming and takes no more memory.
STREAMED_CELLS = 4_000_000
_BYTES_A_CELL_HELD = 50
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def streams(
    files: InputFiles, kinds: Iterable[type[Settings]], obstacle: str | None, on_cluster: bool
) -> bool:
    """Models that keep no rows do, if the table is large or there are workers to share it."""
    light = all(kind.can_stream and not kind.bytes_per_cell for kind in kinds)
    large = light and files.size_in_cells > STREAMED_CELLS
    if large and obstacle:
        require_room(files, obstacle, _BYTES_A_CELL_HELD)
        notify(
            say("{option} cannot stream, so the whole table is read into memory.", option=obstacle)
        )
    return light and not obstacle and (on_cluster or large)


def needs_memory(option: str) -> InputError:
    return InputError(
        say(
            "{option} needs all the rows in memory, so this model cannot be fitted in parts. Leave "
            "it out, or fit without a cluster.",
            option=option,
        )
    )


def require_room(files: InputFiles, name: str, bytes_a_cell: int) -> None:
    """Refuse a model or an option that holds the training rows, if they would not fit."""
    if (needed := files.size_in_cells * bytes_a_cell) > (limit := memory_limit()):
        raise InputError(
            say(
                "{file} has about {cells:,.0f} cells, for which {name} needs about {needed:,.1f} "
                "GB of memory; there is {limit:,.1f} GB. Use --model bayes, which streams, or "
                "fewer rows; or shard kNN with `fit --model knn --workers N` (or --scheduler "
                "ADDRESS).",
                file=files.name,
                cells=files.estimated_cells,
                name=name,
                needed=needed / 1e9,
                limit=limit / 1e9,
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
