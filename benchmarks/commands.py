"""Whole commands beside the scripts that they replace, from the start of a process to its exit.

Linux only. The parts `knn` and `crashes` need the public tables, and `images` needs Debian's
dataset-fashion-mnist.
"""

import argparse
import compileall
import gzip
import json
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import ALL_THREADS, mixed_table, print_table, processor, whole_process
from sklearn.naive_bayes import GaussianNB

import nearbayes

IMAGES = Path("/usr/share/datasets/fashion-mnist")
PARTS = ["knn", "crashes", "large", "images", "texts"]

GRID_SEARCH = """
import pickle, sys
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler
X = pd.read_csv(sys.argv[1])
y, scaler = X.pop("default") == "Yes", MinMaxScaler().fit(X)
grid = {"n_neighbors": [1, 3, 5, 9, 15]}
found = GridSearchCV(KNeighborsClassifier(), grid, cv=5).fit(scaler.transform(X), y)
with open(sys.argv[2], "wb") as file:
    pickle.dump((scaler, found.best_estimator_), file)
"""
ONLY_READING = "import sys, polars; print(len(polars.read_csv(sys.argv[1])))"
READING_AND_WRITING = "import sys, polars; polars.read_csv(sys.argv[1]).write_csv(sys.argv[2])"
NEIGHBOURS = """
import sys
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler
X, new = (pd.read_csv(path, engine=sys.argv[3]) for path in sys.argv[1:3])
y, truth = X.pop("label"), new.pop("label")
scaler = MinMaxScaler().fit(X)
model = KNeighborsClassifier(5, n_jobs=-1).fit(scaler.transform(X), y)
print((model.predict(scaler.transform(new)) == truth).mean())
"""


def command(*arguments, **environment):
    arguments = "-m", "nearbayes", *arguments, "--quiet"
    return lambda: whole_process(sys.executable, *arguments, threads=ALL_THREADS, **environment)


def script(text, *arguments):
    return lambda: whole_process(sys.executable, "-c", text, *arguments, threads=ALL_THREADS)


def best_of(runs, *jobs):
    """The jobs take turns, so that a slow spell of the machine falls on all of them."""
    turns = [[job() for job in jobs] for _ in range(runs)]
    return [min(costs) for costs in zip(*turns, strict=True)]


def line(job, peer, ours, theirs):
    seconds, megabytes = (f"{{:{form}}} / {{:{form}}}".format for form in (".2f", ",.0f"))
    return [
        job,
        peer,
        f"**{theirs.seconds / ours.seconds:.2f}**",
        seconds(ours.seconds, theirs.seconds),
        megabytes(ours.megabytes, theirs.megabytes),
    ]


def knn_fit(work, data):
    table = pl.read_csv(data / "large" / "card_default.csv.gz").drop("student")
    table.head(9000).write_csv(rows := work / "cards.csv")
    fit = "fit", rows, "--model", "knn", "-o", work / "knn.nb"

    def with_nothing_compiled():
        # The compiler that it leaves running would slow the runs that follow, so none starts.
        empty = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=work), "NEARBAYES_BACKGROUND_COMPILE": "0"}
        return command(*fit, **empty)()

    peer = script(GRID_SEARCH, rows, work / "peer.pickle")
    first, later, theirs = best_of(3, with_nothing_compiled, command(*fit), peer)
    scaler, model = pickle.loads((work / "peer.pickle").read_bytes())
    new = table.tail(1000).drop("default").to_pandas()
    ours = nearbayes.load(work / "knn.nb").predict(new) == "Yes"
    assert np.mean(ours == model.predict(scaler.transform(new))) > 0.98
    job = "`fit --model knn`, 9,000 x 2"
    yield line(f"{job}, first run", "`GridSearchCV`, five values of k", first, theirs)
    yield line(f"{job}, later runs", "the same", later, theirs)


def crashes(work, data, rows):
    table = pl.read_csv(data / "large" / "crashes.csv.gz", infer_schema=False)
    table = table[np.arange(rows) % len(table)]
    table.write_csv(file := work / "crashes.csv")
    model = work / "crashes.nb"
    fit = command("fit", file, "--model", "bayes", "-o", model)
    ours, theirs = best_of(5, fit, script(ONLY_READING, file))
    some = pl.read_csv(file, n_rows=20_000)
    assert nearbayes.load(model).score(some.drop("dead"), some["dead"]) > 0.9
    job = f"`fit --model bayes`, crashes repeated to {rows:,} x {table.width}"
    yield line(job, "polars, only reading", ours, theirs)


def large_file(work, rows, earlier):
    table = mixed_table(rows, np.random.default_rng(0))
    model = work / "m.nb"
    out = work / "out.csv"
    table.write_csv(file := work / "large.csv")
    fit = command("fit", file, "--model", "bayes", "-o", model)
    ours, theirs = best_of(5, fit, script(ONLY_READING, file))
    expected = GaussianNB().fit(table.select(pl.col(pl.Float64)), table["label"]).theta_
    assert np.allclose(nearbayes.load(model)._fitted().model.moments.mean, expected)
    yield line(f"`fit --model bayes`, {rows:,} x 12", "polars, only reading", ours, theirs)

    if earlier:  # A later version reads its models, but not the other way round.
        command("fit", file, "--model", "bayes", "-o", model, PYTHONPATH=earlier)()
    predict = "predict", model, file, "-o"
    jobs = [command(*predict, out), script(READING_AND_WRITING, file, work / "copy.csv")]
    jobs += [command(*predict, work / "earlier.csv", PYTHONPATH=earlier)] if earlier else []
    ours, theirs, *before = best_of(3, *jobs)
    written = pl.read_csv(out)
    assert written.select(table.columns).equals(table)
    assert (
        nearbayes.load(model).predict(table.drop("label")) == written["prediction"].to_numpy()
    ).all()
    yield line("`predict -o`, the same rows", "polars, only reading and writing", ours, theirs)
    if earlier:
        assert out.read_bytes() == (work / "earlier.csv").read_bytes()
        yield line("`predict -o`, the same rows", "the earlier version", ours, *before)


def write_texts(file, rows, words):
    """Words are as common as Zipf's law has them, and a class has some of its own."""
    rng = np.random.default_rng(0)
    letters = list("etaoinshrdlu")
    vocabulary = pl.Series(
        ["".join(rng.choice(letters, rng.integers(3, 9))) for _ in range(30_000)]
    )
    label = rng.integers(4, size=rows)
    ranks = rng.zipf(1.2, (rows, words))
    chosen = (ranks + label[:, None] * (ranks % 5 == 0)) % len(vocabulary)
    texts = vocabulary.gather(chosen.ravel()).reshape(chosen.shape).arr.join(" ")
    pl.DataFrame({"message": texts, "label": label}).write_csv(file)


def texts(work):
    lines = []
    for rows, words in ((100_000, 12), (1_000_000, 12), (200_000, 150)):
        write_texts(file := work / "texts.csv", rows, words)
        cost = command("fit", file, "--model", "bayes", "-o", work / "texts.nb")()
        some = pl.read_csv(file, n_rows=2000, infer_schema=False)
        assert nearbayes.load(work / "texts.nb").score(some.drop("label"), some["label"]) > 0.4
        size = f"{file.stat().st_size / 1e6:,.0f}"
        lines.append([f"{rows:,}", size, f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}"])
    print_table("`fit --model bayes` on texts", ["texts", "MB", "seconds", "peak MB"], lines)


def images(work):
    files = [work / "train.csv", work / "t10k.csv"]
    for file in files:
        pixels, labels = (
            np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=offset)
            for path, offset in zip(sorted(IMAGES.glob(f"{file.stem}-*")), (16, 8), strict=True)
        )
        frame = pl.DataFrame(pixels.reshape(-1, 784), [f"pixel{n}" for n in range(784)])
        frame.with_columns(label=labels).write_csv(file)
    evaluate = command("evaluate", files[0], "--test", files[1], "--model=knn", "-k5", "--json")
    peers = (script(NEIGHBOURS, *files, engine) for engine in ("c", "pyarrow"))
    *ours, first, second = best_of(1, evaluate, evaluate, evaluate, *peers)
    ours = min(ours)
    theirs = min(first, second)
    # They differ in how a tied vote is settled.
    accuracy = json.loads(ours.printed)["models"]["knn"]["accuracy"]
    assert abs(accuracy - float(theirs.printed)) < 0.005
    job = "`evaluate --test --model knn -k 5`, Fashion-MNIST"
    yield line(job, "pandas and scikit-learn", ours, theirs)


def missing_inputs(data):
    """The parts that cannot run here, and what each lacks."""
    missing = {}
    if not (data and data.is_dir()):
        missing |= dict.fromkeys(["knn", "crashes"], "--data")
    if not IMAGES.is_dir():
        missing["images"] = "dataset-fashion-mnist"
    return missing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds large/")
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the large files")
    parser.add_argument("--earlier", metavar="SRC", help="another version, to time `predict` with")
    parser.add_argument("--only", choices=PARTS, help="the one part to run")
    given = parser.parse_args()
    missing = missing_inputs(given.data)
    if given.only in missing:
        parser.error(f"{given.only} needs {missing[given.only]}")
    chosen = [given.only] if given.only else [name for name in PARTS if name not in missing]
    print(f"{processor()[0]}, {ALL_THREADS} threads")
    for source in filter(None, [Path(nearbayes.__file__).parent, given.earlier]):
        compileall.compile_dir(source, quiet=1)
    command("compile")()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        races = {
            "knn": knn_fit(work, given.data),
            "crashes": crashes(work, given.data, given.rows),
            "large": large_file(work, given.rows, given.earlier),
            "images": images(work),
        }
        header = ["command", "peer", "speed-up", "seconds", "peak MB"]
        if lines := [row for name in chosen if name in races for row in races[name]]:
            print_table("Whole commands", header, lines)
        if "texts" in chosen:
            texts(work)


if __name__ == "__main__":
    main()
