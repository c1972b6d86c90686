PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The public data sets that the benchmarks read: see docs/methods/benchmarks.md.
DATA ?= $(firstword $(wildcard data ../shared/data) data)
ARM := .venv/arm

.PHONY: demo quick test test-oldest test-arm encoder bench bench-accuracy bench-scorecard bench-text \
	bench-few-labels bench-scale bench-regression bench-cleaning

demo: .venv/product
	$(BIN)/nearbayes evaluate examples/iris.csv
	$(BIN)/nearbayes fit examples/iris.csv -o .venv/iris.model
	$(BIN)/nearbayes predict .venv/iris.model examples/new_flowers.csv

quick: .venv/test
	$(BIN)/ruff check .
	$(BIN)/pytest --numprocesses auto --dist worksteal --quiet -m "not slow"

# The tests again, on the lowest version of each dependency that pyproject.toml allows.
test-oldest:
	$(PYTHON) -m venv .venv/oldest
	.venv/oldest/bin/pip install --quiet --constraint constraints-oldest.txt --editable ".[test]"
	.venv/oldest/bin/pytest --numprocesses auto --dist worksteal --quiet

# The kernels' tests on two emulated ARM processors: one with dot products, and one without.
test-arm: $(ARM)/installed
	tests/arm/run.sh $(ARM) neoverse-n1
	tests/arm/run.sh $(ARM) cortex-a72

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --dist worksteal

# Installs PyTorch, without which the tests of sentence encoders are skipped.
encoder: .venv/encoder

bench: .venv/bench
	$(BIN)/python benchmarks/commands.py --data $(DATA)
	$(BIN)/python benchmarks/waiting.py --data $(DATA)
	$(BIN)/python benchmarks/real_search.py --data $(DATA)
	$(BIN)/python benchmarks/large_models.py
	$(BIN)/python benchmarks/search.py
	$(BIN)/python benchmarks/sweep.py
	$(BIN)/python benchmarks/classifiers.py --data $(DATA)
	$(BIN)/python benchmarks/reading.py

bench-accuracy: .venv/bench
	$(BIN)/python benchmarks/arena.py --data $(DATA)
	$(BIN)/python benchmarks/accuracy.py --data $(DATA)
	$(BIN)/python benchmarks/flags.py --data $(DATA)
	$(BIN)/python benchmarks/decisions.py --data $(DATA)
	$(BIN)/python benchmarks/drift.py --data $(DATA)

bench-scorecard: .venv/bench
	$(BIN)/python benchmarks/scorecard.py --data $(DATA)
	$(BIN)/python benchmarks/small_scorecard.py --data $(DATA)

bench-regression: .venv/bench
	$(BIN)/python benchmarks/regression.py --data $(DATA)
	$(BIN)/python benchmarks/intervals.py --data $(DATA)

bench-cleaning: .venv/bench
	$(BIN)/python benchmarks/similar.py
	$(BIN)/python benchmarks/fill.py --data $(DATA)
	$(BIN)/python benchmarks/review.py --data $(DATA)

bench-text: .venv/bench
	$(BIN)/python benchmarks/text.py --data $(DATA)

bench-few-labels: .venv/bench .venv/encoder
	$(BIN)/python benchmarks/few_labels.py --data $(DATA)

bench-scale: .venv/bench
	$(BIN)/python benchmarks/scale.py

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/test: .venv/product
	$(INSTALL) --editable ".[test]"
	touch $@

# PyTorch comes first and by its version, so that pip takes a CPU build where one is set up.
.venv/encoder: .venv/product
	$(INSTALL) torch==2.13.0
	$(INSTALL) --editable ".[encoder]"
	touch $@

.venv/bench: .venv/product
	$(INSTALL) --editable ".[bench]"
	-$(INSTALL) scikit-learn-intelex
	touch $@

$(ARM)/installed: pyproject.toml constraints.txt tests/arm/install.sh
	tests/arm/install.sh $(PYTHON) $(ARM)
	touch $@
