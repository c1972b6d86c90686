"""Where the tests' files are."""

from pathlib import Path

TESTS = Path(__file__).parent
ROOT = TESTS.parent
EXAMPLES = ROOT / "examples"
CASES = TESTS / "cases"
FAULTS = TESTS / "faults"
SAVED = TESTS / "saved"
