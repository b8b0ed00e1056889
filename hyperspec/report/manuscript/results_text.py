"""The Results of a manuscript: a target's verdict, as an author would report it."""

import math
from collections.abc import Iterator, Mapping, Sequence

from hyperspec.errors import counted
from hyperspec.evaluation.controls import BASELINE, Baseline, Null, control_name
from hyperspec.evaluation.estimates import Estimate, TargetFacts, ranking_metric
from hyperspec.evaluation.held_out import FEWEST_UNITS
from hyperspec.evaluation.labels import fixed, p_stated, score, score_range
from hyperspec.evaluation.levels import Breakdown
from hyperspec.evaluation.verdict import OPTIMISTIC, Verdict
from hyperspec.report.manuscript.design_text import amount, rows_counted
from hyperspec.report.manuscript.prose import Passage, Pointer, Sentence, passage, series
from hyperspec.report.results.band_lists import are_bands
from hyperspec.report.results.controls import control_scores
from hyperspec.report.results.importance import leading_regions, region_table
from hyperspec.report.results.target import TargetResults
from hyperspec.report.steps import Wording, stored_chain
from hyperspec.runfolder.maps import FILE as MAPS

_LONGEST_BAND_LIST = 200
_NAMES = {"rmse": "an RMSE", "r2": "an R²", "rpd": "an RPD", "kappa": "a kappa", "oa": "an overall accuracy"}


def baseline_name(target: TargetFacts) -> str:
    return control_name(BASELINE, target).replace("Full", "full")


def results_passages(all_results: Sequence[TargetResults], wording: Wording) -> list[Passage]:
    several = len(wording.run.manifest.targets) > 1
    passages = [passage("Results", _overview(all_results))] if several else []
    for results in all_results:
        verdict = results.verdict
        paragraphs = (
            [*_winner(results, wording), *_accuracy(results), *_doubts(verdict), *_with_omitted(verdict)],
            [*_ties(verdict), *_same_as_baseline(results), *_controls(verdict)],
            (sentence for one in verdict.breakdowns for sentence in _levels(verdict, one)),
            _diagnostics(results),
        )
        passages.append(passage("Results" + f" for {verdict.target.label}" * several, *paragraphs))
    return passages


def _overview(all_results: Sequence[TargetResults]) -> Iterator[str | Sentence]:
    verdicts = [results.verdict for results in all_results]
    shows = (Pointer("Table", "", "responses"), Pointer("Figure", "", "traits_predicted"))
    skilled = [one.target.label for one in verdicts if one.has_skill]
    others = [one.target.label for one in verdicts if not one.has_skill]
    guess = "chance" if verdicts[0].target.classes else "the mean"
    if skilled:
        but = f", but this could not be shown for {series(others, 'or')}" * bool(others)
        yield Sentence(f"Predictions were better than {guess} for {series(skilled)}{but}.", shows)
    else:
        yield Sentence(
            f"For no response were predictions of new samples shown to be better than {guess}.", shows
        )
    reported = {one.target.name for one in verdicts}
    if lost := [one.label for one in all_results[0].run.manifest.targets if one.name not in reported]:
        yield f"No pipeline could be fitted for {series(lost, 'or')}."


def _winner(results: TargetResults, wording: Wording) -> Iterator[str]:
    verdict, run = results.verdict, results.run
    chain = stored_chain(run, verdict.best)
    if verdict.cells > 1:
        yield (
            f"The best of the {verdict.cells:,} pipelines for {verdict.target.label} was {verdict.best}, "
            f"which used {wording.chain(chain)}."
        )
    elif run.cells["cell"].nunique() > 1:
        yield f"The only pipeline that could be fitted was {verdict.best}, which used {wording.chain(chain)}."
    parts = "folds" if verdict.is_cross_validated else "repetitions"
    chosen: dict[str, list[str]] = {}
    for choice in (one for step in results.chains[verdict.best] for one in results.choices.get(step, ())):
        method, said = wording.chosen(chain, choice, parts)
        if said:
            chosen.setdefault(
                wording.title(method) + f" in {choice.branch}" * bool(choice.branch), []
            ).extend(said)
    if len(chosen) == 1:
        [(title, said)] = chosen.items()
        opening = "Fitting" if len(chain) == 1 else f"For {title}, fitting"
        yield f"{opening} on the training data gave {series(said)}."
    elif chosen:
        *first, last = (f"for {title}, {series(said)}" for title, said in chosen.items())
        yield f"Fitting on the training data gave, {'; '.join(first)}; and {last}."
    features = results.selections[0]
    noun = "band" if are_bands(features.features) else "feature"
    besides = " and the covariates" * bool(run.manifest.data.source.get("covariates"))
    if noun == "band" and features.mean_count == run.manifest.data.bands:
        yield f"The model used all {counted(run.manifest.data.bands, 'band')}{besides}."
    else:
        average = " on average" * (features.stability < 1)
        listed = f": {features.listed}" * (len(features.listed) <= _LONGEST_BAND_LIST)
        yield f"The model used {counted(round(features.mean_count), noun)}{average}{besides}{listed}."
    if verdict.found_nothing:
        yield "No feature had passed the threshold of the selection, so the highest-ranked ones were kept."


def _accuracy(results: TargetResults) -> Iterator[str | Sentence]:
    verdict, name = results.verdict, results.target.name
    if verdict.is_cross_validated:
        where = "In cross-validation"
    elif results.repeat_count > 1:
        where = f"Averaged over the {results.repeat_count:,} test sets"
    else:
        where = f"On the {rows_counted(results.run, verdict.rows, 'test')}"
    # Several traits share one figure of predictions.
    alone = len(results.run.manifest.targets) == 1
    figures = ("confusion_test",) if verdict.target.classes else ("predicted",) * alone
    shows = (Pointer("Table", name, "ranking"), *(Pointer("Figure", name, one) for one in figures))
    yield Sentence(f"{where}, it reached {_scores(verdict.target, verdict.scores, rpd=True)}.", shows)
    if verdict.is_corrected:
        corrected = _scores(verdict.target, verdict.corrected, rpd=True)
        yield f"Corrected for its selection among {verdict.cells:,} pipelines, it had {corrected}."
    if verdict.target.classes and verdict.has_intervals:
        yield _recalls(results)


def _recalls(results: TargetResults) -> Sentence:
    held, classes = results.held, results.target.classes
    recalls = sorted(
        ((held.predicted[0, held.measured == code] == code).mean(), name)
        for code, name in enumerate(classes)
        if (held.measured == code).any()
    )
    low, high = (score("oa", recalls[end][0]) for end in (0, -1))
    worst, best = (series(name for one, name in recalls if score("oa", one) == end) for end in (low, high))
    text = f"Recall ranged from {low} for {worst} to {high} for {best}."
    return Sentence(
        f"Recall was {low} for every tested class." if low == high else text,
        (Pointer("Table", results.target.name, "recall"),),
    )


def _doubts(verdict: Verdict) -> Iterator[str]:
    units = counted(verdict.units, "group" if verdict.is_grouped else "sample")
    if verdict.is_within_fields:
        yield (
            "These scores hold only within the fields used for training, because pixels of one field lay on "
            "both sides of the split. They are no evidence of skill in new fields."
        )
    if not verdict.has_intervals:
        yield (
            f"The held-out data came from only {units}, fewer than the {FEWEST_UNITS} that confidence "
            "intervals need, so no predictive skill can be claimed."
        )
        return
    if verdict.is_rough:
        yield f"The intervals are approximate, since the held-out data came from only {units}."
    if verdict.is_designed:
        yield "The test samples were chosen to lie among the training samples, so new ones may fare worse."
    if not verdict.beats_guessing:
        guess = "chance" if verdict.target.classes else "the mean"
        yield f"It was not shown to predict better than {guess}, so no skill can be claimed."


def _with_omitted(verdict: Verdict) -> Iterator[str]:
    if verdict.omission is None:
        return
    yield OPTIMISTIC
    for name, (count, scores) in verdict.omission.scores.items():
        yield (
            f"With the {counted(count, 'omitted sample')} that could be scored, {verdict.best} had "
            f"{_plain(verdict.target, scores)}{' on the external set' * (name == 'external')}."
        )
    if not verdict.omission.scores:
        yield "None of the omitted samples could be scored."


def _ties(verdict: Verdict) -> Iterator[str]:
    if not verdict.is_corrected:
        return
    others = verdict.cells - 1
    if not verdict.tied:
        yield f"{'Every' if others > 1 else 'The'} other pipeline was distinguishably worse."
    elif len(verdict.tied) == others:
        yield f"No other pipeline was distinguishably worse, so the data do not single out {verdict.best}."
    else:
        tied = len(verdict.tied)
        yield (
            f"Of the {others:,} other pipelines, {tied:,} {'was' if tied == 1 else 'were'} not "
            f"distinguishably worse ({series(verdict.tied, most=5)}), so the data "
            f"do not single out {verdict.best}."
        )


def _same_as_baseline(results: TargetResults) -> Iterator[str]:
    if results.verdict.baseline is None and control_scores(results.run, results.target, BASELINE):
        yield f"The predictions were those of the baseline, {baseline_name(results.target)}."


def _controls(verdict: Verdict) -> Iterator[str]:
    target, baseline = verdict.target, verdict.baseline
    if baseline:
        lead = f", and so scored better than {'every' if verdict.cells > 1 else 'the'} pipeline"
        yield f"The baseline, {baseline_name(target)}, had {_plain(target, baseline.scores)}" + (
            f"{lead * verdict.baseline_leads}."
        )
        if not math.isnan(baseline.gain.low):
            yield _gain(verdict, baseline)
    yield from (_null(verdict, null) for null in verdict.nulls)
    if verdict.leaky:
        yield (
            "Selecting the features on all data, which is not a valid test, would have suggested "
            f"{_plain(target, verdict.leaky)}."
        )
    if verdict.external:
        also = (
            f", and the baseline {_plain(target, baseline.external)}"
            if baseline and baseline.external
            else ""
        )
        yield f"On the external set, {verdict.best} had {_scores(target, verdict.external)}{also}."


def _gain(verdict: Verdict, baseline: Baseline) -> str:
    gain = baseline.gain
    subject = "After correction, the best pipeline" if verdict.is_corrected else "The pipeline"
    if gain.low <= 0 <= gain.high or not math.isfinite(gain.value):
        return f"{subject} was not distinguishably better or worse than the baseline."
    low, high = sorted((abs(gain.low), abs(gain.high)))
    if verdict.target.classes:
        by = f"{fixed(abs(gain.value), 3)} in kappa (95% CI {score_range('kappa', low, high)})"
    else:
        by = f"{abs(gain.value):.0%} of the baseline’s RMSE (95% CI {low:.0%} to {high:.0%})"
    return f"{subject} was {'better' if gain.value > 0 else 'worse'}, by {by}."


def _null(verdict: Verdict, null: Null) -> str:
    metric = ranking_metric(verdict.target)
    what = "as many random bands" if null.control == "random_bands" else "the response shuffled"
    if null.is_beaten:
        reading = "the real pipeline did better" + ", though uncorrected for its selection" * (
            verdict.cells > 1 and not verdict.is_corrected
        )
    else:
        reading = (
            "these are too few for a test"
            if null.has_too_few_draws
            else "the real pipeline was not shown to do better"
        )
    return (
        f"With {what}, the median of {counted(null.draws, 'draw')} was "
        f"{_stated(verdict.target, metric, null.median)}; {reading} ({p_stated(null.p)})."
    )


def _levels(verdict: Verdict, one: Breakdown) -> Iterator[str | Sentence]:
    target = verdict.target
    skill, error, guess = ("kappa", "oa", "commonest class") if target.classes else ("r2", "rmse", "mean")
    if not math.isnan(one.within):
        text = f"Within the levels of {one.column}, {verdict.best} had {_stated(target, skill, one.within)}"
        if one.column in verdict.only_tells_apart:
            text += ", so it did little more than tell these levels apart"
        elif one.within <= 0 < one.unbiased:
            text += f", or {score(skill, one.unbiased)} once each level’s bias was removed"
        yield Sentence(f"{text}.", (Pointer("Table", target.name, "levels"),))
    if one.extremes and not target.classes:
        yield "R² ranged from {} to {}.".format(
            *(f"{score(skill, end.skill)} ({one.column} {end.name})" for end in one.extremes)
        )
    if one.worst:
        own, rest = (1 - value if target.classes else value for value in (one.worst.error, one.others_error))
        yield (
            f"Predictions were distinguishably worse for {one.column} {one.worst.name}, with "
            f"{_stated(target, error, own)} against {_value(target, error, rest)} for the rest."
        )
    if not math.isnan(one.means_alone):
        yield (
            f"Without spectra, the training {guess} of each {one.column} would have given "
            f"{_stated(target, skill, one.means_alone)}."
        )


def _diagnostics(results: TargetResults) -> Iterator[str | Sentence]:
    verdict, target = results.verdict, results.target
    regions = region_table(results.run, target)
    if regions["clear"].any():
        yield Sentence(
            f"The model relied most on {series(leading_regions(regions).split(', '))}, where the percentages "
            "are shares of the total importance.",
            (Pointer("Figure", target.name, "wavelength_importance"),),
        )
    if ahead := verdict.outlook:
        metric = ranking_metric(target)
        fewer, now, doubled = (
            1 - error if target.classes else error
            for error in (ahead.fewer_error, ahead.error, ahead.doubled)
        )
        foretold = f", and twice as many would be expected to give about {_value(target, metric, doubled)}"
        yield Sentence(
            f"Training on {ahead.fewer_units:,.0f} {'groups' if ahead.in_groups else 'samples'} gave "
            f"{_stated(target, metric, fewer)}, against {_value(target, metric, now)} with "
            f"{ahead.units:,.0f}{foretold * verdict.beats_guessing}.",
            (Pointer("Figure", target.name, "learning_curve"),),
        )
    if (results.run.path / MAPS).exists():
        yield Sentence(
            "The model was then applied to the whole image.",
            (Pointer("Figure", target.name, "best_map"),),
        )


def _value(target: TargetFacts, metric: str, value: float) -> str:
    return amount(score(metric, value), target.unit * (metric == "rmse"))


def _stated(target: TargetFacts, metric: str, value: float) -> str:
    """`an RMSE of 2.47 µg/cm²`."""
    return f"{_NAMES[metric]} of {_value(target, metric, value)}"


def _scores(target: TargetFacts, scores: Mapping[str, Estimate], rpd: bool = False) -> str:
    said = []
    for metric in ("kappa", "oa") if target.classes else ("rmse", "r2", "rpd")[: 2 + rpd]:
        one = scores[metric]
        limits = f" (95% CI {score_range(metric, one.low, one.high)})"
        if not math.isnan(one.value):
            said.append(
                _stated(target, metric, one.value) + limits * (metric != "rpd" and not math.isnan(one.low))
            )
    return series(said)


def _plain(target: TargetFacts, scores: Mapping[str, float]) -> str:
    return _scores(target, {metric: Estimate(value, math.nan, math.nan) for metric, value in scores.items()})
