"""Steps in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import clone

from hyperspec.arrays import Floats, Ints
from hyperspec.errors import InputError
from hyperspec.matrix import Columns, Matrix, Shape, Training
from hyperspec.methods.method import Method
from hyperspec.methods.model import Model
from hyperspec.methods.protocol.record import Record
from hyperspec.methods.registry import name_of
from hyperspec.methods.transformer import Narrowed, Transformer

Steps: TypeAlias = Method | Sequence[Method]
"""How a parameter holds a chain."""


@dataclass(frozen=True, eq=False)
class Chain:
    """Any number of transformers, which a model may follow."""

    steps: tuple[Method, ...]

    @classmethod
    def of(cls, steps: Steps) -> Self:
        """Unfitted copies, so that fitting leaves a method's parameters as they were given."""
        return cls(tuple(clone(step) for step in ([steps] if isinstance(steps, Method) else steps)))

    @property
    def transformers(self) -> list[Transformer]:
        return [step for step in self.steps if isinstance(step, Transformer)]

    @property
    def model(self) -> Model:
        if not self.steps or not isinstance(self.steps[-1], Model):
            raise InputError("This chain must end in a model.")
        return self.steps[-1]

    def preview(self, shape: Shape) -> Shape:
        for step in self.steps:
            shape = step.checked(shape)
        return shape

    def work(self, shape: Shape) -> float:
        total = 0.0
        for step in self.steps:
            total += step.work(shape)
            shape = step.preview(shape)
        return total

    def reach(self) -> int:
        return max((step.reach() for step in self.steps), default=0)

    def learn(self, train: Training, choices: Sequence[Any] | None = None) -> Training:
        """Fit each step, and give the training rows as the last transformer leaves them."""
        for step, choice in zip(self.steps, choices or [None] * len(self.steps), strict=True):
            step.learn(train, choice)
            if isinstance(step, Transformer):
                train = train.with_x(step.apply(train.x))
        return train

    def choices(self) -> list[Any]:
        return [step.choice() for step in self.steps]

    def parts(self, branch: str) -> tuple[tuple[str, str, Record], ...]:
        """For `Record.parts` of the method that holds this chain."""
        return tuple((branch, name_of(type(step)), step.record()) for step in self.steps)

    def apply(self, x: Matrix) -> Matrix:
        for step in self.transformers:
            x = step.apply(x)
        return x

    def estimate(self, x: Matrix) -> Floats:
        return self.model.estimate(self.apply(x))

    def narrowed(self, source: Columns, wanted: Ints | None = None) -> Narrowed:
        """The fitted transformers as one step that computes the wanted outputs and nothing else."""
        columns = self.transformers[-1].columns_ if self.transformers else source
        inputs = np.arange(len(columns)) if wanted is None else wanted
        output = columns.take(inputs)
        stages: list[Narrowed] = []
        for step in reversed(self.transformers):
            stages.insert(0, step.narrowed(inputs))
            inputs = stages[0].inputs

        def compute(x: Matrix) -> Floats:
            for stage in stages:
                x = stage.apply(x)
            return x.values

        return Narrowed(inputs, output, compute)
