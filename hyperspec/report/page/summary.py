"""The answer with which the page opens."""

from dataclasses import dataclass

from hyperspec.evaluation.controls import BASELINE, control_name
from hyperspec.evaluation.estimates import Estimate, ranking_metric
from hyperspec.evaluation.labels import UNDEFINED, metric_label, rpd_class, score, score_range
from hyperspec.report.results import TargetResults


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    remark: str


@dataclass(frozen=True)
class Summary:
    best: str
    warnings: list[str]
    tiles: list[Tile]
    sentences: list[str]
    bands: str


def summary(results: TargetResults) -> Summary:
    verdict, target = results.verdict, results.target
    ranked_by, other = ranking_metric(target), "oa" if target.classes else "r2"

    def tile(prefix: str, metric: str, estimate: Estimate) -> Tile:
        limits = score_range(metric, estimate.low, estimate.high)
        remark = (
            "no interval" if limits == UNDEFINED else f"{'roughly' if verdict.is_rough else '95%:'} {limits}"
        )
        return Tile(metric_label(metric, target.unit, prefix), score(metric, estimate.value), remark)

    unclaimed = "no skill claimed" + " for new fields" * verdict.is_within_fields
    tiles = [tile(verdict.test_name, metric, verdict.scores[metric]) for metric in (ranked_by, other)]
    if verdict.baseline and verdict.baseline_leads:
        label = metric_label(ranked_by, target.unit, "Baseline")
        remark = f"{control_name(BASELINE, target)} does better"
        tiles.insert(0, Tile(label, score(ranked_by, verdict.baseline.scores[ranked_by]), remark))
    if verdict.is_within_fields:
        tiles.insert(0, Tile("These scores hold", "Within fields", "only in those that were trained on"))
    if verdict.is_corrected:
        tiles.append(tile("Corrected", ranked_by, verdict.corrected[ranked_by]))
    if not target.classes:
        rpd = verdict.corrected["rpd"].value
        reading = rpd_class(rpd) if verdict.has_skill else unclaimed
        tiles.append(
            Tile("Corrected RPD" if verdict.is_corrected else "Test RPD", score("rpd", rpd), reading)
        )
    if verdict.is_corrected:
        tiles.append(Tile("Cells that tie", f"{len(verdict.tied):,}", f"of {verdict.cells - 1:,} besides it"))
    warnings = [
        *["holds only within the training fields"] * verdict.is_within_fields,
        *[unclaimed] * (not verdict.has_skill),
        *(f"only tells {column} apart" for column in verdict.only_tells_apart),
        *["beaten by the baseline"] * verdict.baseline_leads,
    ]
    return Summary(verdict.best, warnings, tiles, verdict.sentences(), results.selections[0].listed)
