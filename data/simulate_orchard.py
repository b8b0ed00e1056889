"""Writes the folder orchard/: simulated scans of apple leaves in two months, and a lab sheet for each.

Nothing here was measured. The leaves are those of apple_leaves.csv, which is itself simulated.
Run it as `python data/simulate_orchard.py`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
NM = np.arange(400, 1001, 5)


def write_scan(path, reflectance):
    """In the text layout of a Spectral Evolution spectrometer."""
    header = [
        "Comment: simulated; nothing in it was measured",
        f"Channels: {len(NM)}",
        "Data:",
        "Wvl\tReflect. %",
    ]
    rows = (f"{nm}\t{100 * value:.2f}" for nm, value in zip(NM, reflectance, strict=True))
    path.write_text("\n".join([*header, *rows, ""]), "utf-8", newline="\n")


def write_month(rng, month, leaves, scans):
    folder = FOLDER / "orchard" / month
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"leaf{number + 1:03}" for number in leaves.index]
    for name, spectrum in zip(names, leaves[list(map(str, NM))].to_numpy(), strict=True):
        for scan in range(1, scans + 1):
            rescan = spectrum * rng.normal(1, 0.01) + rng.normal(0, 3e-4, len(NM))
            write_scan(folder / f"{name}_{scan}.sed", rescan)
    sheet = leaves[["tree", "chlorophyll", "origin"]].set_axis(pd.Index(names, name="leaf"))
    sheet.to_csv(folder.with_name(f"{month}_lab.csv"), lineterminator="\n")


if __name__ == "__main__":
    table, random = pd.read_csv(FOLDER / "apple_leaves.csv"), np.random.default_rng(0)
    by_tree = table.groupby("tree")
    first_trees = by_tree.ngroup() < 30
    write_month(random, "june", table[first_trees & (by_tree.cumcount() < 2)], scans=2)
    write_month(random, "july", table[~first_trees & (by_tree.cumcount() < 2)], scans=1)
