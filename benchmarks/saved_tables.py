"""`python -m benchmarks.saved_tables NAME ...` runs shipped studies and writes their saved tables again."""

import argparse
from tempfile import TemporaryDirectory

import pandas as pd

import hyperspec
from benchmarks.timing import ROOT


def save(name: str, jobs: int | None) -> None:
    path = ROOT / "configs" / "expected" / f"{name}.saved.csv"
    with TemporaryDirectory() as folder:
        run = hyperspec.run(ROOT / "configs" / f"{name}.yaml", out=f"{folder}/run", jobs=jobs)
        if run.manifest.failed:
            raise SystemExit(f"{name} has failed cells, so {path} is left as it is.")
        scores = run.metrics.query("set != 'train'")[pd.read_csv(path).columns]
    scores.to_csv(path, index=False, float_format="%.5g", lineterminator="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for study in arguments.names:
        save(study, arguments.jobs)
