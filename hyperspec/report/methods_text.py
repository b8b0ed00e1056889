"""The Methods of a manuscript, from what really ran."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hyperspec.errors import counted
from hyperspec.evaluation.controls import BASELINE, LEAKY
from hyperspec.evaluation.held_out import RESAMPLES
from hyperspec.evaluation.labels import AXES
from hyperspec.report.choices import Choice, search_extent, summarised
from hyperspec.report.design_text import data_sentences, split_sentences
from hyperspec.report.importance import region_table
from hyperspec.report.results import TargetResults
from hyperspec.report.steps import Wording
from hyperspec.runfolder.run import Run

_MOST_LABELS = 12
_REFERENCES = {
    "correction": "Tsamardinos, Greasidou and Borboudakis (2018), Machine Learning 107, 1895–1922",
    "ties": "Hansen, Lunde and Nason (2011), Econometrica 79, 453–497",
    "wilson": "Wilson (1927), Journal of the American Statistical Association 22, 209–212",
    "holm": "Holm (1979), Scandinavian Journal of Statistics 6, 65–70",
    "mcnemar": "McNemar (1947), Psychometrika 12, 153–157",
    "levels": "Westfall and Young (1993), Resampling-Based Multiple Testing, Wiley",
    "t_test": "Nadeau and Bengio (2003), Machine Learning 52, 239–281",
}


@dataclass(frozen=True)
class MethodsText:
    """`notes` are the run's own, such as that its data are simulated: a paper must not lose them."""

    notes: list[str]
    paragraphs: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)

    def cite(self, reference: str) -> str:
        """` [3]`, numbered in the order of first mention."""
        if reference and reference not in self.references:
            self.references.append(reference)
        return f" [{self.references.index(reference) + 1}]" if reference else ""

    def plain(self) -> str:
        listed = "\n".join(f"[{number}] {text}" for number, text in enumerate(self.references, 1))
        notes = [f"Note: {note}" for note in self.notes]
        return "\n\n".join([*self.paragraphs, *notes, listed]) + "\n"


def methods_text(run: Run, all_results: Sequence[TargetResults]) -> MethodsText:
    text = MethodsText(run.manifest.notes)
    wording = Wording(run, text.cite)
    for sentences in (
        [*data_sentences(run), *split_sentences(all_results[0], text.cite), _cells(run)],
        [*_axis(run, "preprocess", wording)],
        [*_axis(run, "select", wording)],
        [*_axis(run, "model", wording), *_choices(run, all_results, wording)],
        [
            *_statistics(all_results[0], text),
            *_controls(run),
            *_diagnostics(all_results[0], text),
            _software(run),
        ],
    ):
        if sentences:
            text.paragraphs.append(" ".join(sentences))
    return text


def _cells(run: Run) -> str:
    failed = len({failure.cell for failure in run.manifest.failed})
    cells = counted(run.cells["cell"].nunique(), "combination")
    return f"The study ran {cells} of methods (cells){f', of which {failed:,} failed' * bool(failed)}."


def _axis(run: Run, axis: str, wording: Wording) -> Iterator[str]:
    used = set(run.cells[axis])
    chains = [
        (label, chain) for label, chain in (run.config["grid"].get(axis) or {}).items() if str(label) in used
    ]
    if not any(chain for _, chain in chains):
        return
    yield f"{AXES[axis]}."
    yield from (f"{label}: {wording.chain(chain) or 'none'}." for label, chain in chains[:_MOST_LABELS])
    if len(chains) > _MOST_LABELS:
        yield f"The other {len(chains) - _MOST_LABELS:,} are in config.yaml."


def _choices(run: Run, all_results: Sequence[TargetResults], wording: Wording) -> Iterator[str]:
    """How far each model's searches went and what its settings of null became, over its cells and splits."""
    made: dict[str, list[Choice]] = {}
    for results in all_results:
        for label, chain in zip(results.ranking["model"], results.chains.values(), strict=True):
            made.setdefault(label, []).extend(results.choices.get(chain[-1], ()))
    chains = {str(label): chain for label, chain in (run.config["grid"].get("model") or {}).items()}
    for label in sorted(made)[:_MOST_LABELS]:
        choices = made[label]
        if searches := [one for one in choices if one.search]:
            yield f"Each search of {label} tried {search_extent(searches)}."
        became = {
            name: [value for one in choices if one.method == method for value in one.values.get(name, ())]
            for method, name in wording.left_open(chains.get(label, []))
        }
        if told := [f"{name} = {summarised(values)}" for name, values in became.items() if values]:
            yield f"{label} was fitted with {', '.join(told)}."


def _statistics(results: TargetResults, text: MethodsText) -> Iterator[str]:
    def cite(source: str) -> str:
        return text.cite(_REFERENCES[source])

    verdict, classifies = results.verdict, bool(results.target.classes)
    if not classifies:
        yield "R² is 1 − SSE/SST, and RPD is a set's own standard deviation over its RMSE."
    if results.split_count > results.repeat_count:
        yield "Test scores pool the held-out rows of all folds."
    if results.repeat_count > 1:
        yield "Scores are means over the repeats."
    if verdict.cells > 1:
        yield f"The best cell has the {'highest test kappa' if classifies else 'lowest test RMSE'}."
    if not verdict.has_intervals:
        return
    units = counted(verdict.units, "test group" if verdict.is_grouped else "test sample")
    resampled = f"{RESAMPLES:,} bootstrap resamples of the {units}"
    if classifies:
        yield f"Intervals (95%) are Wilson's{cite('wilson')}, with the variance of {resampled}."
    else:
        yield f"Intervals (95%) are from {resampled}, studentised on the log scale."
    if verdict.is_rough:
        yield "With so few, they are rough."
    if verdict.cells == 1:
        return
    yield (
        f"The best score was corrected for its selection by bootstrap bias correction{cite('correction')}, "
        f"and ties with it are a simultaneous 95% confidence set{cite('ties')}."
    )
    if classifies:
        tests = f"McNemar's test{cite('mcnemar')}"
        if results.split_count > 1:
            tests += f" and paired t-tests corrected for overlapping training rows{cite('t_test')}"
        yield f"Cells were compared in pairs by {tests}, with Holm's adjustment{cite('holm')}."


def _controls(run: Run) -> Iterator[str]:
    draws = run.controls.groupby("control", sort=False)["draw"].nunique()
    described = {
        BASELINE: "full-spectrum PLS with its components chosen by inner cross-validation",
        "random_bands": "the best cell on as many random bands ({})",
        "shuffled_target": "the best cell on a shuffled target ({})",
        LEAKY: "the best cell with its selection made on all rows",
    }
    ran = [words.format(counted(draws[name], "draw")) for name, words in described.items() if name in draws]
    if ran:
        yield f"Controls: {'; '.join(ran)}."


def _diagnostics(results: TargetResults, text: MethodsText) -> Iterator[str]:
    verdict = results.verdict
    if verdict.breakdowns:
        yield (
            f"Test scores were broken down by {' and '.join(one.column for one in verdict.breakdowns)}. "
            "Levels were compared by a permutation test of the largest excess in "
            f"{'error rate' if results.target.classes else 'mean absolute error'}"
            f"{text.cite(_REFERENCES['levels'])}."
        )
    if verdict.outlook:
        yield (
            "The best cell was also trained on random parts of its training rows, and its error was extended "
            "to twice as many by a power law with three quarters of the slope over the last doubling."
        )
    if len(region_table(results.run, results.target)):
        yield (
            "The importance of a wavelength region is the rise in the best cell's squared error on held-out "
            "rows when that region, after preprocessing, is swapped for that of a random training row."
        )


def _software(run: Run) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run.manifest.versions.items())
    return f"Software: {versions}; random seed {run.config['seed']}."
