"""`format1/` was written by the first release, from simulated spectra. It must never be made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hyperspec
from hyperspec import InputError

FIXTURE = Path(__file__).with_name("format1")
CELLS = ["MSC-CARS-PLSR", "MSC-CARS-SVR", "MSC-Mixed-PLSR", "MSC-Mixed-SVR"]


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FIXTURE, tmp_path / "run"))


def test_it_reports(folder):
    stored = pd.read_csv(FIXTURE / "metrics.csv").query("set == 'test'").set_index("cell")["rmse"]
    hyperspec.write_report(hyperspec.load_run(folder))
    page = (folder / "report.html").read_text("utf-8")
    assert f"The best of 4 cells for trait is {stored.idxmin()}" in page
    assert (folder / "figures" / "cars.png").exists()
    assert (folder / "tables" / "tuned_parameters.csv").exists()


@pytest.mark.parametrize("cell", CELLS)
def test_it_predicts_its_stored_predictions_without_a_cache(folder, tmp_path, cell):
    stored = pd.read_csv(FIXTURE / "predictions.csv").query("cell == @cell").sort_values("spectrum")
    table = hyperspec.predict(folder, folder / "spectra.npz", cell=cell, cache_dir=tmp_path / "empty")
    assert table["id"].tolist() == stored["id"].tolist()
    assert table["predicted"].to_numpy() == pytest.approx(stored["predicted"].to_numpy(), rel=1e-4)


def test_its_config_runs_again(folder, tmp_path):
    assert sorted(hyperspec.run(folder / "config.yaml", out=tmp_path / "again").ranking()["cell"]) == CELLS


def test_a_newer_format_is_refused_with_the_remedy(folder):
    (folder / "manifest.json").write_text(json.dumps({"format": 99, "layout": "unknown"}))
    with pytest.raises(InputError, match=r"format 99.*Upgrade hyperspec"):
        hyperspec.load_run(folder)


def test_a_pickle_in_someone_elses_folder_is_never_loaded(folder, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for name in ("spectra.npz", "views.npz"):
        with np.load(FIXTURE / name) as stored:
            np.savez(folder / name, **{key: np.array([Touches()], dtype=object) for key in stored})
    with pytest.raises(InputError):
        hyperspec.predict(folder, FIXTURE / "spectra.npz")
    with pytest.raises(InputError):
        hyperspec.write_report(hyperspec.load_run(folder))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("has_red_edge", [False, True])
def test_a_table_titled_absorbance_is_taken_unless_the_run_is_plainly_of_reflectance(folder, has_red_edge):
    """The first release did not read that title, and held such a table for reflectance."""
    with np.load(FIXTURE / "spectra.npz") as stored:
        arrays = dict(stored)
    arrays["values"] = arrays["values"] * np.where(arrays["wavelengths"] > 720, 1 if has_red_edge else 0.3, 1)
    np.savez(folder / "spectra.npz", **arrays)
    table = pd.DataFrame({"Wavelength": arrays["wavelengths"], "Absorbance": arrays["values"][0]})
    table.to_csv(folder / "scan.csv", index=False)
    if has_red_edge:
        with pytest.raises(InputError, match="holds absorbance"):
            hyperspec.predict(folder, folder / "scan.csv")
    else:
        stored, titled = (hyperspec.predict(folder, folder / name) for name in ("spectra.npz", "scan.csv"))
        assert titled["predicted"][0] == pytest.approx(stored["predicted"][0])
