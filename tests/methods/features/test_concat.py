import numpy as np
import pytest

from hyperspec.errors import SettingError
from hyperspec.methods import GLCM, SNV, Concat, Correlation, Crop, Derivative, Indices
from hyperspec.methods.method import walk
from hyperspec.methods.protocol.decision import Repeated
from tests.support import simulated_table, training

TABLE = simulated_table()
TRAIN = training(TABLE, TABLE["trait"])


def mixed():
    return Concat({"R": [], "FDR": [Derivative(), Correlation(top=2)], "VI": Indices("RVI"), "SNV": SNV()})


def test_branches_lie_side_by_side_under_their_labels():
    result, x = mixed().learn(TRAIN).apply(TRAIN.x), TRAIN.x.values
    slopes = np.gradient(x, 10, axis=1, edge_order=2)
    best = np.sort(np.argsort(-np.abs(np.corrcoef(slopes.T, TRAIN.y)[-1, :-1]))[:2])
    np.testing.assert_allclose(result.values[:, :64], np.c_[x, slopes[:, best], x[:, 40] / x[:, 28]])
    assert result.columns.labels()[60:65] == [
        "R:1000",
        *(f"FDR:{400 + 10 * b}" for b in best),
        "VI:RVI",
        "SNV:400",
    ]
    assert result.columns.formulas[63] == "R800 / R680"


def test_narrowing_drops_the_unused_branches():
    step, wanted = mixed().learn(TRAIN), np.array([63, 5, 61])
    narrowed = step.narrowed(wanted)
    assert len(narrowed.inputs) <= 6
    expected = step.apply(TRAIN.x).values[:, wanted]
    np.testing.assert_array_equal(narrowed.compute(TRAIN.x.keep(narrowed.inputs)), expected)


def test_the_choices_within_it_repeat_the_selection_without_the_target():
    step = mixed().learn(TRAIN)
    decisions = {address: Repeated(inner.choice()) for address, inner in walk(step)}
    again = mixed().decided(decisions).learn(training(TABLE))
    assert again.columns_.labels() == step.columns_.labels()


def test_it_shows_what_its_steps_record_and_reach():
    step = Concat({"A": [], "B": Correlation(threshold=0.99999)}).learn(TRAIN)
    assert {at: inner.record().found_nothing for at, inner in walk(step)} == {(): False, ("B", 0): True}
    assert not any(inner.record().found_nothing for _, inner in walk(mixed().learn(TRAIN)))
    assert Concat({"A": [], "B": GLCM(window=5)}).reach() == 2


def test_nested_branches_keep_distinct_labels():
    inner = Concat({"a": Crop((400, 400)), "b": Crop((400, 400))})
    assert Concat({"X": inner, "Y": inner}).learn(TRAIN).columns_.labels()[1:3] == ["X/b:400", "Y/a:400"]


def test_a_refusal_names_its_branch():
    with pytest.raises(SettingError, match=r"In branch 'VI'.*NDWI"):
        Concat({"R": [], "VI": Indices("NDWI")}).preview(TRAIN.shape)
