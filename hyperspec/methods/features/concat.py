from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hyperspec.arrays import Floats, Ints
from hyperspec.errors import InputError, SettingError
from hyperspec.matrix import Columns, Matrix, Shape, Training
from hyperspec.methods.method import method
from hyperspec.methods.model import Model
from hyperspec.methods.protocol.chain import Chain, Steps
from hyperspec.methods.protocol.parameters import Nested
from hyperspec.methods.protocol.record import Record
from hyperspec.methods.transformer import Narrowed, Transformer


@method
class Concat(Transformer):
    """Join the features of several branches side by side.

    Write `{concat: {R: [], FDR: [derivative, cars], VI: {indices: bamboo}}}`. Each branch is a chain that
    gets this step's input, and may hold selectors; `[]` passes the input on. A feature is then known by its
    branch and name, such as `FDR:1412`.
    """

    kind = "feature"
    title = "joined feature sets"
    shorthand = "branches"

    branches: Annotated[
        Mapping[str, Steps], Nested("axis", ends_in_model=False), Field(description="The labelled chains.")
    ]

    @property
    def supervised(self) -> bool:  # type: ignore[override]
        return any(step.supervised for chain in self._chains().values() for step in chain.steps)

    def _chains(self) -> dict[str, Chain]:
        return {label: Chain.of(steps) for label, steps in self.branches.items()}

    def preview(self, shape: Shape) -> Shape:
        if not self.branches:
            raise SettingError("concat needs at least one branch.", "branches")
        shapes = {}
        for label, chain in self._chains().items():
            if any(isinstance(step, Model) for step in chain.steps):
                raise SettingError(f"Branch '{label}' gives features, and cannot hold a model.", "branches")
            try:
                shapes[label] = chain.preview(shape)
            except InputError as error:
                raise SettingError(f"In branch '{label}': {error}", "branches", label) from None
        known = {label: branch.columns for label, branch in shapes.items() if branch.columns is not None}
        if len(known) < len(shapes):
            return shape.with_unknown_columns(sum(branch.width for branch in shapes.values()))
        return shape.with_columns(_joined(known))

    def work(self, shape: Shape) -> float:
        return super().work(shape) + sum(chain.work(shape) for chain in self._chains().values())

    def reach(self) -> int:
        return max((chain.reach() for chain in self._chains().values()), default=0)

    def _fit(self, train: Training) -> None:
        self._fit_chosen(train, {})

    def _fit_chosen(self, train: Training, choice: Any) -> None:
        self.chains_ = self._chains()
        self.source_ = train.x.columns
        outputs = {}
        for label, chain in self.chains_.items():
            try:
                outputs[label] = chain.learn(train, choice.get(label)).x.columns
            except InputError as error:
                raise InputError(f"In branch '{label}': {error}") from None
        self.columns_ = _joined(outputs)
        self.starts_ = np.cumsum([0, *map(len, outputs.values())])

    def choice(self) -> Any:
        choices = {label: chain.choices() for label, chain in self.chains_.items()}
        return {label: made for label, made in choices.items() if any(c is not None for c in made)} or None

    def record(self) -> Record:
        parts = tuple(part for label, chain in self.chains_.items() for part in chain.parts(label))
        return Record(found_nothing=any(record.found_nothing for *_, record in parts), parts=parts)

    def _apply(self, x: Matrix) -> Floats:
        joined = np.empty((len(x), len(self.columns_)))
        for start, stop, chain in zip(self.starts_, self.starts_[1:], self.chains_.values(), strict=False):
            joined[:, start:stop] = chain.apply(x).values
        return joined

    def narrowed(self, wanted: Ints) -> Narrowed:
        branch_of = np.searchsorted(self.starts_, wanted, side="right") - 1
        used = [
            (places, chain.narrowed(self.source_, wanted[places] - self.starts_[number]))
            for number, chain in enumerate(self.chains_.values())
            if len(places := np.flatnonzero(branch_of == number))
        ]
        inputs = np.unique(np.concatenate([branch.inputs for _, branch in used]))

        def compute(x: Matrix) -> Floats:
            joined = np.empty((len(x), len(wanted)))
            for places, branch in used:
                needs_all = np.array_equal(branch.inputs, inputs)
                joined[:, places] = branch.compute(
                    x if needs_all else x.keep(inputs.searchsorted(branch.inputs))
                )
            return joined

        return Narrowed(inputs, self.columns_.take(wanted), compute)


def _joined(outputs: Mapping[str, Columns]) -> Columns:
    parts: Sequence[Columns] = [
        replace(
            columns, branches=np.array([f"{label}/{inner}" if inner else label for inner in columns.branches])
        )
        for label, columns in outputs.items()
    ]
    quantities = {part.quantity for part in parts}
    return Columns(
        np.concatenate([part.names for part in parts]),
        np.concatenate([part.wavelengths for part in parts]),
        np.concatenate([part.formulas for part in parts]),
        np.concatenate([part.branches for part in parts]),
        quantities.pop() if len(quantities) == 1 else "other",
    )
