"""What the benchmarks of rules, drift and flags share: the models and the command line."""

import argparse
from pathlib import Path

from nearbayes import AutoClassifier, KNNClassifier, NaiveBayesClassifier, ScorecardClassifier

MODELS = {
    "knn": KNNClassifier,
    "bayes": NaiveBayesClassifier,
    "scorecard": ScorecardClassifier,
    "auto": AutoClassifier,
}


def arguments(description, splits, tables=None, folders=("tables", "large")):
    """The chosen tables' paths by name, and the number of splits. The arguments are defaults."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds tables/")
    parser.add_argument("--splits", type=int, default=splits, help="of each table (%(default)s)")
    parser.add_argument("--tables", nargs="+", default=tables, metavar="NAME", help="only these")
    given = parser.parse_args()
    files = sorted(path for folder in folders for path in given.data.glob(f"{folder}/*.csv*"))
    paths = {path.name.partition(".")[0]: path for path in files}
    names = given.tables or list(paths)
    if not names or not set(names) <= paths.keys():
        parser.error(f"the tables in {given.data} are: {', '.join(paths) or 'none'}")
    return {name: paths[name] for name in names}, given.splits
