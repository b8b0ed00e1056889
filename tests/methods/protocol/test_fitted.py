from typing import Annotated

import numpy as np
import pytest
from pydantic import Field

from hyperspec.methods import PLS, Correlation
from hyperspec.methods.method import method
from hyperspec.methods.model import Model
from hyperspec.methods.protocol.chain import Chain, Steps
from hyperspec.methods.protocol.decision import Subset
from hyperspec.methods.protocol.fitted import FittedChain, summarised
from hyperspec.methods.protocol.parameters import Nested
from tests.support import training

VALUES = np.random.default_rng(0).uniform(0.2, 0.4, (30, 6))
TRAIN = training(VALUES, VALUES[:, 1] + VALUES[:, 4], np.arange(400.0, 1000, 100))


@method
class Squared(Model):
    """A wrapper that implements no hook."""

    model: Annotated[Steps, Nested("chain", ends_in_model=True), Field(description="The chain.")]

    def _fit(self, train):
        self.children_ = Chain.given_to(self)
        self.children_[""].learn(train)

    def _estimate(self, x):
        return self.children_[""].estimate(x) ** 2


def summary_of(model):
    return FittedChain(TRAIN.x.columns, (summarised(model, "squared", TRAIN.x.columns, None, True),))


def test_a_new_wrapper_has_a_band_list_and_records_and_claims_no_equation():
    chain = summary_of(Squared([Correlation(top=2), PLS(1)]).learn(TRAIN))
    assert chain.features.labels() == ["500", "800"]
    assert [name for _, name, _ in chain.steps[0].records()] == ["squared", "correlation", "pls"]
    assert chain.equation() is None


def test_a_new_wrapper_is_pruned_to_its_bands():
    whole = Squared([Correlation(top=2), PLS(1)]).learn(TRAIN)
    lead, pruned = Chain((whole,)).pruned(TRAIN.x.columns)
    assert lead.inputs.tolist() == [1, 4]
    assert pruned.estimate(lead.apply(TRAIN.x.keep(lead.inputs))) == pytest.approx(whole.estimate(TRAIN.x))


@pytest.mark.parametrize(
    ("names", "kept"),
    [(("600", "900"), ["600", "900"]), (("900", "1000"), ["900"]), (("1000", "1100"), ["500", "800"])],
)
def test_a_subset_from_other_features_goes_by_name_or_else_gives_way_to_a_search(names, kept):
    model = Squared([Correlation(top=2), PLS(1)]).decided({("", 0): Subset((7, 8), 9, names)})
    assert summary_of(model.learn(TRAIN)).features.labels() == kept
