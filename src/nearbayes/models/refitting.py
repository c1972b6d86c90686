"""A model fitted again without each fold of its training rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from nearbayes.core.errors import notices_collected
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.sampling import shuffle_by_content

if TYPE_CHECKING:
    from nearbayes.models.protocol import Model


class Refit(NamedTuple):
    model: "Model"
    training: Examples  # in a random order, so the first rows are a sample
    validation: Examples


def refits(
    model: "Model", examples: Examples, threads: int, times_enough: int = 1
) -> Iterator[Refit]:
    """The folds obey the groups and times. There are none if nothing can be held out."""
    order, keys = shuffle_by_content(examples, 0)
    examples = examples[order]
    for positions, held_out in inner_folds(examples, keys, times_enough):
        training = examples[positions]
        with notices_collected():  # The fit to all the rows gave them.
            fitted = model.settings_for(len(training)).fit(training, threads)
        yield Refit(fitted, training, examples[held_out])
