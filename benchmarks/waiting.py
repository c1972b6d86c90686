"""The commands that people wait for: `evaluate`, `report` and a scorecard's fit (Linux).

Each time is the best of three, from the start of a process to its exit, with the kernels compiled.
"""

import argparse
import compileall
import json
import sys
import tempfile
from functools import cache
from pathlib import Path

from harness import ALL_THREADS, print_table, processor, whole_process

import nearbayes

RECALL = 0.8
REPEATS = 3
MODELS = ("knn", "bayes", "scorecard", "auto")
RARE_CLASSES = {
    "telecom_churn": "yes",
    "card_default": "Yes",
    "lending_club": "bad",
    "wives_insurance": "yes",
}
HOUSES = Path(__file__).parents[1] / "examples" / "houses.csv"

TUNED_THRESHOLD = """
import sys
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import make_scorer, precision_score, recall_score
from sklearn.model_selection import StratifiedKFold, TunedThresholdClassifierCV, cross_val_predict

path, positive, recall, folds_at_once, threads = sys.argv[1:]
X = pd.read_csv(path)
y = X.pop(X.columns[-1]) == positive
X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))

def precision_at_recall(y, picked):
    found = (y & picked).sum()
    return found / picked.sum() if found >= float(recall) * y.sum() else 0

trees = LGBMClassifier(n_jobs=int(threads), verbose=-1)
model = TunedThresholdClassifierCV(trees, scoring=make_scorer(precision_at_recall))
folds = StratifiedKFold(5, shuffle=True, random_state=0)
picked = cross_val_predict(model, X, y, cv=folds, n_jobs=int(folds_at_once))
print(recall_score(y, picked), precision_score(y, picked))
"""


def best_run(*arguments, threads):
    return min(whole_process(*arguments, threads=threads) for _ in range(REPEATS))


@cache
def command(*arguments, threads=ALL_THREADS):
    options = "--quiet", "--threads", threads
    return best_run(sys.executable, "-m", "nearbayes", *arguments, *options, threads=threads)


def evaluate(path, *options, threads=ALL_THREADS):
    return command("evaluate", path, "--json", *options, threads=threads)


def with_rule(path, threads=ALL_THREADS):
    return evaluate(path, "--recall", RECALL, threads=threads)


def race(name, path):
    """The script gets the faster of folds side by side and LightGBM's own threads."""
    positive = RARE_CLASSES[name]
    script = sys.executable, "-c", TUNED_THRESHOLD, path, positive, RECALL
    peer = min(
        best_run(*script, *shares, threads=ALL_THREADS)
        for shares in {(1, ALL_THREADS), (ALL_THREADS, 1)}
    )
    ours = with_rule(path)
    models = json.loads(ours.printed)["models"]
    assert models.keys() >= set(MODELS), "A model was left out."
    scores = models["auto"]["classes"][positive]
    their_recall, their_precision = map(float, peer.printed.split())
    assert min(scores["recall"], their_recall) > RECALL - 0.1, "A rule missed its recall."
    return [
        name,
        f"**{peer.seconds / ours.seconds:.2f}**",
        f"{ours.seconds:.1f} / {peer.seconds:.1f}",
        f"{scores['recall']:.1%} / {their_recall:.1%}",
        f"{scores['precision']:.1%} / {their_precision:.1%}",
    ]


def report_line(name, path, work, *options):
    evaluated = evaluate(path, *options).seconds
    reported = command("report", path, *options, "-o", work / f"{name}.html").seconds
    return [name, f"{evaluated:.1f}", f"{reported:.1f}", f"**{reported - evaluated:.1f}**"]


def threads_line(job, run):
    one = run(1)
    many = run(ALL_THREADS)
    return [
        job,
        f"{one.seconds:.1f}",
        f"{many.seconds:.1f}",
        f"**{one.seconds / many.seconds:.2f}**",
    ]


def thread_lines(churn, large, diamonds, work):
    def fit(threads):
        output = work / f"{threads}.nb"
        return command("fit", large, "--model", "scorecard", "-o", output, threads=threads)

    lines = [
        threads_line("`evaluate`, houses", lambda threads: evaluate(HOUSES, threads=threads)),
        threads_line(
            "`evaluate --recall`, telecom_churn", lambda threads: with_rule(churn, threads)
        ),
        threads_line("`evaluate`, diamonds", lambda threads: evaluate(diamonds, threads=threads)),
        threads_line("`fit --model scorecard`, wives_insurance", fit),
    ]
    assert evaluate(HOUSES, threads=1).printed == evaluate(HOUSES).printed
    assert with_rule(churn, 1).printed == with_rule(churn).printed
    return lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds large/")
    parser.add_argument("--tables", nargs="+", choices=RARE_CLASSES, default=list(RARE_CLASSES))
    arguments = parser.parse_args()
    paths = {name: arguments.data / "large" / f"{name}.csv.gz" for name in RARE_CLASSES}
    churn = paths["telecom_churn"]
    diamonds = arguments.data / "large" / "diamonds.csv.gz"
    compileall.compile_dir(Path(nearbayes.__file__).parent, quiet=1)
    command("compile")
    print(*processor(), f"{ALL_THREADS} threads")

    print_table(
        f"`evaluate --recall {RECALL}`, four models, beside a LightGBM script (ours / theirs)",
        ["table", "speed-up", "seconds", "recall (auto)", "precision (auto)"],
        [race(name, paths[name]) for name in arguments.tables],
    )
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        print_table(
            "`report` beside `evaluate`, in seconds",
            ["table", "evaluate", "report", "more"],
            [
                report_line("houses", HOUSES, work),
                report_line("telecom_churn", churn, work, "--recall", RECALL),
            ],
        )
        print_table(
            f"{ALL_THREADS} threads beside one",
            ["job", "seconds on one", f"seconds on {ALL_THREADS}", "speed-up"],
            thread_lines(churn, paths["wives_insurance"], diamonds, work),
        )


if __name__ == "__main__":
    main()
