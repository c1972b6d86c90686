"""`help()` describes every parameter, and its examples run."""

import doctest
import inspect
import re

import pytest

import nearbayes

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

CLASSIFIERS = ["KNNClassifier", "NaiveBayesClassifier", "ScorecardClassifier", "AutoClassifier"]


@pytest.mark.parametrize("name", [*CLASSIFIERS, "KNNDensity"])
def test_the_parameters_are_those_of_the_signature_with_their_defaults(name):
    estimator = getattr(nearbayes, name)
    section = estimator.__doc__.partition("\nAttributes\n")[0]
    documented = re.findall(r"^(\w+) : .*default=(.*)$", section, re.MULTILINE)
    assert documented == [
        (parameter.name, repr(parameter.default).replace("'", '"'))
        for parameter in inspect.signature(estimator).parameters.values()
    ]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_example_gives_its_output(name):
    example = doctest.DocTestParser().get_doctest(getattr(nearbayes, name).__doc__, {}, name, "", 0)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted and not results.failed
