import numpy as np
import pytest

from hyperspec.evaluation.suspects import odd_classes, odd_spectra, odd_values


def samples(found):
    return sorted(finding.sample for finding in found)


def judged(measured, predicted, groups=None):
    count = len(measured)
    return odd_values(
        measured, predicted[None], np.zeros(count, int), np.arange(count) if groups is None else groups
    )


def test_errors_that_grow_with_the_trait_accuse_few_and_hide_no_fault_at_the_low_end():
    accused = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        truth = np.sort(rng.lognormal(2, 0.6, 200))
        measured = truth * (1 + rng.normal(0, 0.1, 200))
        measured[20] *= 2.5
        found = samples(judged(measured, truth))
        assert 20 in found
        accused += len(found) - 1
    assert accused <= 0.003 * 20 * 200


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e6, 0), (1, 273), (-1, 0)])
def test_findings_do_not_depend_on_the_unit(factor, offset):
    rng = np.random.default_rng(0)
    truth = np.linspace(10, 50, 120)
    measured = truth + rng.normal(0, 1, 120)
    measured[[5, 110, 60]] = measured[110], measured[5], 10 * measured[60]
    plain, scaled = judged(measured, truth), judged(factor * measured + offset, factor * truth + offset)
    assert {one.sample: one.partner for one in scaled} == {5: 110, 110: 5, 60: None}
    assert [one.value for one in scaled] == pytest.approx([one.value for one in plain])


def test_a_bias_of_a_whole_site_accuses_none_of_its_samples():
    rng = np.random.default_rng(0)
    truth, site = rng.uniform(10, 50, 120), np.arange(120) // 12
    measured = truth + rng.normal(0, 1, 120) + 15 * (site == 0)
    measured[3] += 12
    assert samples(judged(measured, truth, site)) == [3]


def test_perfect_predictions_and_equal_spectra_accuse_none():
    truth = np.arange(40.0)
    assert judged(truth, truth + 1e-14 * (truth == 3)) == []
    assert odd_spectra(np.ones((40, 5)), np.zeros(40, int)) == []


def test_a_class_is_doubted_only_if_every_cell_is_confident_and_knows_that_class():
    measured = np.arange(30) // 10
    probabilities = np.tile(np.eye(3)[measured], (2, 1, 1))
    probabilities[:, 0] = probabilities[0, 1] = probabilities[:, 20:] = [0, 1, 0]
    assert [(one.sample, one.likeliest) for one in odd_classes(measured, probabilities)] == [(0, 1)]
