"""Write parcels.csv beside this file: made-up parcels, with the faults of a log kept by hand."""

import csv
from pathlib import Path

import numpy as np

PARCELS = 400
DEPOTS = {"Leeds": "North", "Newcastle": "North", "Bristol": "South", "Southampton": "South"}
random = np.random.default_rng(0)

depot = random.choice(list(DEPOTS), PARCELS)
service = random.choice(["standard", "express"], PARCELS, p=[0.65, 0.35])
length = random.lognormal(3.6, 0.3, PARCELS).round()
weight = ((length / 22) ** 2.2 * random.lognormal(0, 0.12, PARCELS)).round(2)
distance = random.uniform(15, 420, PARCELS).round()
fee = (3 + 0.8 * weight + 0.012 * distance) * np.where(service == "express", 1.6, 1)
fee = (fee * random.lognormal(0, 0.03, PARCELS)).round(2)
delay = distance - 130 * (service == "express") + 5 * weight + random.normal(0, 15, PARCELS)

columns = {
    "parcel": [f"P{number:04}" for number in range(1, PARCELS + 1)],
    "depot": depot,
    "region": [DEPOTS[name] for name in depot],
    "service": service,
    "length_cm": length.astype(int),
    "weight_kg": weight,
    "distance_km": distance.astype(int),
    "fee": fee,
    "late": np.where(delay > 260, "yes", "no"),
}
rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
unused = list(random.permutation(PARCELS))


def pick(count, is_suitable=lambda position: True):
    """Rows that have no fault yet."""
    positions = [position for position in unused if is_suitable(position)][:count]
    for position in positions:
        unused.remove(position)
    return [rows[position] for position in positions]


for row in pick(5):
    row["distance_km"] = -999
for row in pick(2):
    row["weight_kg"] = round(1000 * row["weight_kg"])
for row in pick(1):
    row["weight_kg"] = "scale broken"
for row in pick(1, lambda position: depot[position] == "Leeds"):
    row["region"] = "South"
for row in pick(2, lambda position: depot[position] == "Southampton"):
    row["depot"] = "Southhampton"
for row in pick(3, lambda position: service[position] == "express"):
    row["service"] = "Express"
for row in pick(3, lambda position: abs(delay[position] - 260) > 120):
    row["late"] = "no" if row["late"] == "yes" else "yes"
for name in ("length_cm", "weight_kg", "service"):
    for row in pick(8):
        row[name] = ""
rows += [dict(row) for row in pick(2)]
rows += [row | {"late": "yes"} for row in pick(1, lambda position: delay[position] < 150)]

with Path(__file__).with_name("parcels.csv").open("w", newline="") as file:
    writer = csv.DictWriter(file, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
