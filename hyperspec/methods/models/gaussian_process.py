from typing import Annotated

import numpy as np
from pydantic import Field

from hyperspec.arrays import Floats
from hyperspec.matrix import Shape, Training
from hyperspec.methods.method import method
from hyperspec.methods.models.kernel_system import KernelSystem, rbf
from hyperspec.methods.models.rbf_model import RBFModel, best_gamma
from hyperspec.methods.protocol.record import Record

_NOISES = np.geomspace(1e3, 1e-9, 241)


@method
class GaussianProcess(RBFModel):
    """Gaussian process regression with an RBF kernel, an unknown constant mean and white noise.

    The covariance is s²·exp(−|x − z|² / (2·length_scale²)), plus s²·noise on the diagonal. Whatever is not
    given maximises the marginal likelihood, with the mean integrated out. One length scale serves all
    features. It takes at most 8,000 training rows.
    """

    title = "Gaussian process regression"
    reference = "Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, MIT Press"

    length_scale: Annotated[
        float | None, Field(ge=1e-9, le=1e12, description="In scaled features; null fits it.")
    ] = None
    noise: Annotated[
        float | None,
        Field(ge=1e-10, description="The noise variance as a share of the signal's; null fits it."),
    ] = None

    def work(self, shape: Shape) -> float:
        return 1e-3 + (1 if self.length_scale else 18) * shape.rows**2 * (8e-8 + 1.5e-10 * shape.rows)

    def _choose(self, distances: Floats, train: Training) -> tuple[float, float, Record]:
        noises = np.array([self.noise]) if self.noise else _NOISES
        target = train.y[:, None]
        given = 0.5 / self.length_scale**2 if self.length_scale else None
        gamma = best_gamma(distances, given, lambda system: system.deviances(target, noises).min())
        noise = float(noises[KernelSystem.of(rbf(distances, gamma)).deviances(target, noises).argmin()])
        return gamma, noise, Record({"length_scale": (0.5 / gamma) ** 0.5, "noise": noise})
