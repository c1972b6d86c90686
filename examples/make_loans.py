"""Write loans.csv and new_loans.csv beside this file. Every applicant is made up."""

from pathlib import Path

import numpy as np
import polars as pl

LOANS, APPLICANTS = 3000, 5
HOUSING_RISKS = {"mortgage": -0.1, "own": -0.5, "parents": 0.3, "rent": 0.4}
random = np.random.default_rng(0)
count = LOANS + APPLICANTS

income = random.lognormal(10.6, 0.45, count).round(-2)
debt_ratio = random.beta(2.2, 5, count).round(2)
years_employed = random.gamma(1.6, 4, count).round()
late_payments = random.poisson(0.45, count)
housing = random.choice(list(HOUSING_RISKS), count, p=[0.35, 0.2, 0.1, 0.35])
has_no_employer = random.random(count) < 0.08

log_odds = (
    -3.5
    - 1.2 * np.log(income / 40_000)
    + 3.2 * debt_ratio
    + np.where(has_no_employer, 0.8, 0.5 - 0.4 * np.log1p(years_employed))
    + 0.7 * late_payments
    + np.array([HOUSING_RISKS[kind] for kind in housing])
)
is_bad = random.random(count) < 1 / (1 + np.exp(-log_odds))
columns = {
    "loan": [f"L{number:04}" for number in range(1, count + 1)],
    "income": income.astype(int),
    "debt_ratio": debt_ratio,
    "years_employed": pl.Series(years_employed.astype(int)).set(pl.Series(has_no_employer), None),
    "late_payments": late_payments,
    "housing": housing,
    "outcome": np.where(is_bad, "bad", "good"),
}
table = pl.DataFrame(columns)

folder = Path(__file__).parent
table[:LOANS].write_csv(folder / "loans.csv")
# The first applicant has a blank, and a kind of housing that no earlier one had.
applicants = table[LOANS:].drop("outcome")
applicants[0, "years_employed"] = None
applicants[0, "housing"] = "houseboat"
applicants.write_csv(folder / "new_loans.csv")
