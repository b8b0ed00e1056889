"""Principal components: their loadings, and the variance that they explain."""

import numpy as np
from matplotlib.lines import Line2D

from hyperspec.presentation import LoadingChart
from hyperspec.report.figures.bands import MOST_BARS, curves, is_spectrum
from hyperspec.report.figures.sheet import counting, key, name_rows, rows_height, sheet
from hyperspec.report.figures.style import BLUE, INK, MARKERS, PALE, SERIES
from hyperspec.report.figures.traced import Drawn, Traced
from hyperspec.report.results.band_lists import traced_labels

_COMPONENTS = 3


def loading_chart(chart: LoadingChart, fits: list[Traced]) -> Drawn:
    [fit] = fits
    trace = fit.trace(chart.trace)
    features = trace.drop_duplicates("feature")
    if "component" in trace:
        long = trace.drop_duplicates(["component", "feature"])
        features = long[long["component"] == 1]
        loadings = (
            long["loading"].to_numpy()[: len(features) * long["component"].max()].reshape(-1, len(features))
        )
    else:
        loadings = features.filter(regex=r"^pc\d").dropna(axis=1, how="all").to_numpy().T
    shares = fit.trace(chart.variances).drop_duplicates("component")[chart.share].to_numpy()
    loadings, wavelengths = loadings[: min(_COMPONENTS, len(shares))], features["wavelength"].to_numpy()
    on_axis = is_spectrum(wavelengths)
    shown = np.argsort(-np.abs(loadings[0]), kind="stable")[:MOST_BARS]
    height = 2.1 if on_axis else max(2.1, rows_height(len(shown)))
    figure, (left, right) = sheet(["Loadings", "Variance explained"], height=height)
    if on_axis:
        left.axhline(0, color=PALE, lw=0.5, zorder=0)
        curves(left, wavelengths, fit.results.run.wavelengths, loadings, np.array(SERIES[: len(loadings)]))
        left.set_ylabel("Loading")
        handles = [Line2D([], [], color=colour) for colour in SERIES]
    else:
        left.axvline(0, color=PALE, lw=0.5, zorder=0)
        handles = [
            left.plot(loading[shown], range(len(shown)), marker, color=colour)[0]
            for loading, colour, marker in zip(loadings, SERIES, MARKERS, strict=False)
        ]
        name_rows(left, traced_labels(features.iloc[shown]), 1.1)
        left.grid(axis="y")
        left.set_xlabel("Loading")
    numbers = np.arange(len(shares)) + 1
    right.vlines(numbers, 0, 100 * shares, BLUE, lw=min(10, 150 / len(shares)))
    [total] = right.plot(numbers, 100 * shares.cumsum(), "o-", color=INK, ms=2, lw=0.7)
    right.set(xlabel="Component", ylabel="Variance (%)", xlim=(0.4, len(shares) + 0.6), ylim=(0, 103))
    counting(right.xaxis)
    names = [f"PC{at + 1} ({shares[at]:.1%})" for at in range(len(loadings))]
    key(figure, [*zip(names, handles, strict=False), ("Cumulative variance", total)])
    cut = f", for the {MOST_BARS} features highest on the first" * (not on_axis and len(features) > MOST_BARS)
    return figure, chart.caption.replace("{shown}", cut)
