"""A run's answer for one target: the best cell, and how far to trust it."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from hyperspec.evaluation.correction import Optimism, optimism
from hyperspec.evaluation.held_out import FEWEST_UNITS, ROUGH_BELOW_UNITS
from hyperspec.evaluation.losses import ranking_losses
from hyperspec.evaluation.ties import tied_with
from hyperspec.report.controls import LEAKY, Baseline, Null, against_baseline, against_nulls, control_scores
from hyperspec.report.estimates import Estimate, of_first_cell, ranking_metric, scores_with_limits
from hyperspec.report.held_rows import held_out, of_target, set_rows
from hyperspec.report.sentences import in_words
from hyperspec.runfolder.manifest import TargetEntry
from hyperspec.runfolder.run import Run

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Verdict:
    """`scores` are the best cell's test metrics, and `corrected` what is left of them after the pick.

    `tied` names the other cells that are not distinguishably worse, best first. `units` counts the
    independent groups, or samples, among the `rows` that were held out. `is_designed` says that those
    were chosen by their distances, and not at random.
    """

    target: TargetEntry
    best: str
    cells: int
    rows: int
    units: int
    is_designed: bool
    found_nothing: bool
    scores: dict[str, Estimate]
    corrected: dict[str, Estimate]
    tied: tuple[str, ...]
    baseline: Baseline | None
    nulls: tuple[Null, ...]
    leaky: dict[str, float] | None
    external: dict[str, Estimate] | None

    @property
    def has_intervals(self) -> bool:
        return self.units >= FEWEST_UNITS

    @property
    def is_corrected(self) -> bool:
        return self.cells > 1 and self.has_intervals

    @property
    def is_grouped(self) -> bool:
        return self.units < self.rows

    @property
    def is_rough(self) -> bool:
        return self.units < ROUGH_BELOW_UNITS

    @property
    def has_skill(self) -> bool:
        """Whether the corrected R², or kappa, is above 0 with its whole interval."""
        return self.corrected["kappa" if self.target.classes else "r2"].low > 0

    @property
    def baseline_leads(self) -> bool:
        """Whether full-spectrum PLS has a better test score than every cell, by more than rounding."""
        if self.baseline is None:
            return False
        metric = ranking_metric(self.target)
        own, baseline = self.scores[metric].value, self.baseline.scores[metric]
        return (baseline - own if self.target.classes else own - baseline) > _ROUNDING * abs(own)

    def sentences(self) -> list[str]:
        return in_words(self)


def verdict(run: Run, target_name: str | None = None) -> Verdict:
    target = run.target(target_name)
    ranking = run.ranking(target.name)
    cells = ranking["cell"].tolist() or [run.best(target.name)]
    rows = set_rows(run.predictions, target, "test")
    held = held_out(run, target, rows, cells)
    winner = held.of_cells(slice(1))
    scores = scores_with_limits(winner, target, ranking[:1])
    flattery, ties = Optimism(), np.zeros(len(cells), dtype=bool)
    if held.unit_count >= FEWEST_UNITS:
        losses = ranking_losses(held)
        flattery, ties = optimism(held, losses, 0), tied_with(held, losses, 0)
    corrected = of_first_cell(flattery.removed_from(scores))
    metric = ranking_metric(target)
    return Verdict(
        target=target,
        best=cells[0],
        cells=len(cells),
        rows=rows["spectrum"].nunique(),
        units=held.unit_count,
        is_designed=not {"kennard_stone", "spxy"}.isdisjoint(run.config["split"]),
        found_nothing=bool(ranking["found_nothing"].iloc[0]),
        scores=of_first_cell(scores),
        corrected=corrected,
        tied=tuple(compress(cells[1:], ties[1:])),
        baseline=against_baseline(run, target, winner, scores[metric][0, 0], corrected[metric].value),
        nulls=against_nulls(run, target, corrected[metric].value),
        leaky=control_scores(run, target, LEAKY),
        external=_external(run, target, cells[0]),
    )


def _external(run: Run, target: TargetEntry, cell: str) -> dict[str, Estimate] | None:
    metrics = of_target(run.metrics, target, set="external", cell=cell)
    if metrics.empty:
        return None
    rows = set_rows(of_target(run.predictions, target, cell=cell), target, "external")
    means = metrics.groupby("cell").mean(numeric_only=True)
    return of_first_cell(scores_with_limits(held_out(run, target, rows, [cell]), target, means))
