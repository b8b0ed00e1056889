"""The answer with which the page opens: first the reasons to distrust it, then the scores."""

from collections.abc import Iterator
from dataclasses import dataclass

from hyperspec.errors import counted, listing
from hyperspec.evaluation.controls import BASELINE, control_name
from hyperspec.evaluation.estimates import Estimate, ranking_metric
from hyperspec.evaluation.labels import UNDEFINED, metric_label, rpd_class, score, score_range
from hyperspec.report.results.target import TargetResults


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    remark: str


@dataclass(frozen=True)
class Summary:
    best: str
    warnings: list[Tile]
    tiles: list[Tile]
    doubts: list[str]
    findings: list[str]


def summary(results: TargetResults) -> Summary:
    verdict = results.verdict
    return Summary(
        verdict.best, list(_warnings(results)), list(_scores(results)), verdict.doubts(), verdict.findings()
    )


def _warnings(results: TargetResults) -> Iterator[Tile]:
    verdict, target, manifest = results.verdict, results.target, results.run.manifest
    if manifest.is_simulated:
        yield Tile("The data are", "Simulated", "and say nothing about real plants")
    if verdict.is_within_fields:
        yield Tile("These scores hold", "Within fields", "only in those that were trained on")
    if not verdict.beats_guessing:
        guess = "chance" if target.classes else "the mean"
        yield Tile("The scores show", "No skill", f"that is proven to beat {guess}")
    if verdict.baseline and verdict.baseline_leads:
        metric = ranking_metric(target)
        theirs = f"{metric_label(metric, target.unit)} {score(metric, verdict.baseline.scores[metric])}"
        yield Tile("Every cell is", "Beaten by the baseline", f"{control_name(BASELINE, target)}: {theirs}")
    if columns := verdict.only_tells_apart:
        yield Tile("The model", "Only tells levels apart", f"those of {listing(columns, 3)}")
    if verdict.omission:
        yield Tile(
            "The study", f"Omits {counted(verdict.omission.names, 'sample')}", "so its scores may flatter"
        )
    if verdict.is_rough:
        units = counted(verdict.units, "group" if verdict.is_grouped else "sample")
        remark = "so intervals are rough" if verdict.has_intervals else "too few for intervals"
        yield Tile("It was tested on", f"Only {units}", remark)
    if verdict.found_nothing:
        yield Tile("Its selector", "Found nothing", "and kept the least bad features")


def _scores(results: TargetResults) -> Iterator[Tile]:
    verdict, target = results.verdict, results.target
    ranked_by = ranking_metric(target)

    def tile(prefix: str, metric: str, estimate: Estimate) -> Tile:
        limits = score_range(metric, estimate.low, estimate.high)
        remark = (
            "no interval" if limits == UNDEFINED else f"{'roughly' if verdict.is_rough else '95%:'} {limits}"
        )
        return Tile(metric_label(metric, target.unit, prefix), score(metric, estimate.value), remark)

    for metric in (ranked_by, "oa" if target.classes else "r2"):
        yield tile(verdict.test_name, metric, verdict.scores[metric])
    if verdict.is_corrected:
        yield tile("Corrected", ranked_by, verdict.corrected[ranked_by])
    if verdict.external:
        yield tile("External", ranked_by, verdict.external[ranked_by])
    if not target.classes:
        rpd = verdict.corrected["rpd"].value
        reading = rpd_class(rpd)
        if not verdict.has_skill:
            reading = "no skill claimed" + " for new fields" * verdict.is_within_fields
        elif verdict.only_tells_apart:
            reading = "between levels only"
        prefix = "Corrected" if verdict.is_corrected else verdict.test_name
        yield Tile(metric_label("rpd", prefix=prefix), score("rpd", rpd), reading)
    if verdict.is_corrected:
        yield Tile("Cells that tie", f"{len(verdict.tied):,}", f"of {verdict.cells - 1:,} besides it")
