"""Write bills.csv and new_bills.csv beside this file. Every customer is made up."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

CUSTOMERS, MONTHS = 500, 7
random = np.random.default_rng(0)

plan = random.choice(["basic", "family", "business"], CUSTOMERS, p=[0.5, 0.35, 0.15])
age = random.integers(19, 75, CUSTOMERS)
income = random.lognormal(8.2, 0.4, CUSTOMERS).round(-1)
habit = random.normal(0, 2.4, CUSTOMERS)  # In no column, so a model can only memorise it.

months = []
for month in range(1, MONTHS + 1):
    amount = (income * random.uniform(0.01, 0.06, CUSTOMERS)).round(2)
    complaints = random.poisson(0.5, CUSTOMERS)
    score = -13.2 + habit + 130 * amount / income + 2.0 * complaints + 1.6 * (plan == "basic")
    late = random.random(CUSTOMERS) < 1 / (1 + np.exp(-score))
    columns = {
        "customer": [f"C{number:04}" for number in range(1, CUSTOMERS + 1)],
        "month": [date(2025, month, 1)] * CUSTOMERS,
        "plan": plan,
        "age": age,
        "income": income.astype(int),
        "amount": amount,
        "complaints": complaints,
        "paid": np.where(late, "late", "on time"),
    }
    months.append(pl.DataFrame(columns))

folder = Path(__file__).parent
pl.concat(months[:-1]).write_csv(folder / "bills.csv")
# In the last month, the complaints stop arriving.
months[-1].drop("paid").with_columns(complaints=None).write_csv(folder / "new_bills.csv")
