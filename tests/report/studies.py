"""Small studies of simulated leaves, with names that are hostile to every format of the report."""

import hyperspec
from tests.support import simulated_table

TRAIT, SECOND_TRAIT = "<b>", "../x"
HOSTILE_ID = "</script><img src=x onerror=alert(1)>"


def run_study(folder, table, dataset, **study):
    table.to_csv(folder / "leaves.csv", index=False)
    study = {"seed": 3, "dataset": {"path": str(folder / "leaves.csv"), **dataset}, **study}
    return hyperspec.run(study, out=folder / "run", jobs=1)


def awkward_study(folder):
    """Two traits, groups, repeats and an external set. Two cells fail and two find nothing."""
    table = simulated_table(rows=120)
    table["id"] = HOSTILE_ID + table["id"]
    table["site"] = ["near"] * 96 + ["far"] * 24
    table[SECOND_TRAIT] = table["trait"] ** 2
    return run_study(
        folder,
        table.rename(columns={"trait": TRAIT}),
        {"target": [TRAIT, SECOND_TRAIT], "unit": {TRAIT: "a_b%"}, "group": "tree"},
        name="<i>study</i>",
        split={"random": {"test": 0.34, "repeats": 3}},
        external={"column": "site", "values": ["far"]},
        controls=["plsr_baseline", "leaky_selection", {"shuffled_target": {"draws": 19}}],
        grid={
            "select": {
                "=1+1": {"bands": {"wavelengths": [[650, 690], 900]}},
                "<b>": {"bands": {"wavelengths": [400, 410]}},
                "a_b%": {"correlation": {"threshold": 0.99999}},
                "../x": {"indices": {"include": ["R500 / (R600 - R600)"]}},
                "VIP": [{"indices": {"include": ["R670", "R660 / R900", "R480", "R900", "R620"]}}, "vip_aic"],
            },
            "model": {
                "OLS": "linear",
                "[R]": {"tune": {"model": "ridge", "search": {"random": {"points": 2}}, "space": SPACE}},
            },
        },
    )


SPACE = {"penalty": [100, 300, 1000]}


WRONG_VALUES = {"s007": 95.0, "s1111": 85.0, "s2222": 75.0}


def crowded_study(folder):
    """32 cells on 2,400 rows in folds, three of them with wrong lab values."""
    table = simulated_table(rows=2400, step=40).assign(origin="simulated")
    table["trait"] = table["id"].map(WRONG_VALUES).fillna(table["trait"])
    select = {f"B{low}": {"bands": {"wavelengths": [[low, 700]]}} for low in range(400, 700, 40)}
    return run_study(
        folder,
        table,
        {"target": "trait", "title": "leaf greenness", "unit": "mg/g", "omit": {"s001": "torn"}},
        split={"kfold": {"folds": 2}},
        controls=[],
        grid={"select": select, "model": {f"R{penalty}": {"ridge": penalty} for penalty in range(1, 5)}},
    )


def class_study(folder):
    table = simulated_table(rows=120)
    table["level"] = table["level"].map({"low": "=1+1", "mid": "<b>", "high": "a_b%"})
    return run_study(
        folder,
        table,
        {"target": "level", "group": "tree"},
        split={"kfold": {"folds": 4}},
        grid={
            "select": {"red": {"correlation": {"top": 4}}, "blue": {"bands": {"wavelengths": [400, 410]}}},
            "model": {"PLS": {"pls": {"components": 2}}},
        },
    )
