"""One step from each format to the next.

A step spells out the constants of the release that wrote the file, and imports none of today's.
"""

from nearbayes.core.state import State
from nearbayes.pipeline.storage import format_1, format_2

_STEPS = {1: format_1.upgrade, 2: format_2.upgrade}
FORMAT = len(_STEPS) + 1


def migrated(state: State, version: int) -> State:
    for step in range(version, FORMAT):
        _STEPS[step](state)
    return state
