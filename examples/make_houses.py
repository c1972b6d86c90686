"""Write houses.csv and new_houses.csv beside this file. Every house is made up."""

from pathlib import Path

import numpy as np
import polars as pl

SOLD, FOR_SALE = 1200, 5
HOUSES = SOLD + FOR_SALE
# Each district's price for a square metre, and its usual distance from the centre.
DISTRICTS = {
    "Old Town": (3900, 1.5),
    "Harbour": (3400, 3.0),
    "Parkside": (2800, 5.0),
    "Millfield": (2100, 8.0),
}
CONDITIONS = {"needs work": 0.8, "fair": 1.0, "renovated": 1.12}
random = np.random.default_rng(0)

district = random.choice(list(DISTRICTS), HOUSES, p=[0.15, 0.2, 0.35, 0.3])
rate, usual_distance = np.array([DISTRICTS[name] for name in district]).T
distance = (usual_distance * random.lognormal(0, 0.3, HOUSES)).round(1)
area = random.lognormal(4.6, 0.35, HOUSES).round()
bedrooms = (area / 35 + random.normal(0, 0.6, HOUSES)).round().clip(1, 6)
built = random.integers(1920, 2024, HOUSES)
condition = random.choice(list(CONDITIONS), HOUSES, p=[0.2, 0.55, 0.25])
has_garden = random.random(HOUSES) < 0.25 + 0.06 * distance

price = rate * 100 * (area / 100) ** 0.9
price *= np.array([CONDITIONS[name] for name in condition])
price *= np.exp(-0.02 * distance + 0.07 * has_garden)
price *= 1 + 0.12 * ((built - 1968) / 50) ** 2  # Buyers like old houses and new ones.
# The price of a house that needs work is harder to foresee.
price *= random.lognormal(0, np.where(condition == "needs work", 0.15, 0.06))

columns = {
    "listing": [f"H{number:04}" for number in range(1, HOUSES + 1)],
    "district": district,
    "area": area.astype(int),
    "bedrooms": bedrooms.astype(int),
    "built": built,
    "condition": condition,
    "garden": np.where(has_garden, "yes", "no"),
    "km_to_centre": distance,
    "price": price.round(-2).astype(int),
}
is_undated = pl.Series(random.random(HOUSES) < 0.04)
houses = pl.DataFrame(columns).with_columns(built=pl.when(~is_undated).then("built"))

folder = Path(__file__).parent
houses.head(SOLD).write_csv(folder / "houses.csv")
houses.tail(FOR_SALE).drop("price").write_csv(folder / "new_houses.csv")
