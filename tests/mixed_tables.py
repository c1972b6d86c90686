"""Random tables with numbers, categories and blanks, for the flags and the explanations."""

import numpy as np
import pandas as pd


def mixed_table(seed, n_rows, blanks=0.05):
    """`length` and `mass` move together, and only `skewed` and `colour` tell the label."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(n_rows) % 3)
    size = random.uniform(size=n_rows)
    colours = np.array(["red", "green", "blue", "灰"])
    frame = pd.DataFrame(
        {
            "length": np.round(170 + 60 * size + random.normal(0, 2, n_rows)),
            "colour": colours[random.integers(2, size=n_rows) + labels],
            "mass": np.round(3000 + 3000 * size + random.normal(0, 100, n_rows)),
            "skewed": np.round(random.lognormal(8 + labels)),
            "ripe": random.choice(["yes", "no"], n_rows),
        }
    )
    return frame.mask(random.random(frame.shape) < blanks), np.array(["x", "y", "z"])[labels]
