from hyperspec.config.grammar import parse_chain
from hyperspec.config.study import read_study
from hyperspec.engine.cache import Cache
from hyperspec.engine.executor import restore
from hyperspec.study.experiment import Experiment
from tests.studies import small_study


def test_a_chain_planned_after_its_first_step_failed_is_not_fitted_without_that_step(tmp_path):
    experiment = Experiment.of(read_study(small_study(tmp_path, grid={"model": {"A": ["snv", "pls"]}})))
    (first,) = experiment.trials["trait"].values()
    for fit in first.fits[0].lineage():
        fit.failure = "snv: failed"
    later = experiment.planner.trial(first.target, first.splits, parse_chain(["snv", "ridge"], True))
    assert later.failure == "snv: failed"
    assert restore(experiment.planner.plan, Cache(None)) == []
