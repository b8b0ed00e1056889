"""What all methods share. Each is a dataclass of parameters and a scikit-learn estimator."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self, TypeVar, dataclass_transform, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from hyperspec.arrays import Floats
from hyperspec.errors import InputError, SettingError
from hyperspec.matrix import Matrix, Shape, Training
from hyperspec.methods.numerics.blas import one_thread
from hyperspec.methods.protocol.frames import Layout
from hyperspec.methods.protocol.parameters import Parameter, parameters_of
from hyperspec.methods.protocol.record import Record

Class = TypeVar("Class", bound=type)
Kind = Literal["transform", "feature", "selector", "model"]
Task = Literal["regression", "classification"]


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def method(cls: Class) -> Class:
    """Turn a class's annotated fields into its constructor, which is all scikit-learn asks."""
    decorate: Callable[[Class], Class] = dataclass(eq=False, repr=False)  # type: ignore[assignment]
    return decorate(cls)


@method
class Method(BaseEstimator):  # type: ignore[misc]
    """The runner calls `preview`, `work` and `learn`. `fit` is the same for scikit-learn's callers."""

    kind: ClassVar[Kind]
    title: ClassVar[str] = ""
    """The method's name in running text, for the methods paragraph."""
    reference: ClassVar[str] = ""
    shorthand: ClassVar[str] = ""
    """The parameter that `{name: value}` sets."""
    tasks: ClassVar[tuple[Task, ...]] = ("regression", "classification")
    supervised: ClassVar[bool] = True
    needs_wavelengths: ClassVar[bool] = False
    """Whether it looks for bands of its own at fixed wavelengths, for which band numbers cannot stand."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """Modules beyond the core stack whose version can change the result."""

    random_state: int = field(default=0, kw_only=True)
    task: Task | None = field(default=None, kw_only=True)
    first_release: bool = field(default=False, kw_only=True)
    """Fit as release 0.1.0 did. A run folder holds no models, so this is how its own are rebuilt."""

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        method_class: type = cls
        return parameters_of(method_class)

    def preview(self, shape: Shape) -> Shape:
        """Refuse, before any fitting, what cannot work on such input; describe the output."""
        return shape

    def work(self, shape: Shape) -> float:
        """Rough seconds for one fit. It orders and batches tasks, and `race` spends its budget by it."""
        return 5.0

    def reach(self) -> int:
        """How many pixels to each side of a row this step looks at."""
        return 0

    def _fit(self, train: Training) -> None:
        raise NotImplementedError

    def record(self) -> Record:
        return Record()

    def choice(self) -> Any:
        """What a search decided, as JSON values, so that it can be fitted again without searching."""
        return None

    def _fit_chosen(self, train: Training, choice: Any) -> None:
        raise NotImplementedError

    def learn(self, train: Training, choice: Any = None) -> Self:
        if self.first_release:
            train = replace(train, first_release=True)
        if choice is None:
            self._fit(train)
        else:
            self._fit_chosen(train, choice)
        return self

    def checked(self, shape: Shape) -> Shape:
        """`preview`, after making sure that the method suits the task."""
        task = "classification" if shape.classes else "regression"
        if task not in self.tasks:
            raise InputError(f"This method is for {self.tasks[0]}, and the target asks for {task}.")
        return self.preview(shape)

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit on an array, or on a data frame whose column names are wavelengths in nm."""
        for step in self._with_nested():
            step._check_parameters()
        values = validate_data(self, X, dtype=np.float64, order="C", ensure_min_samples=1 + self.supervised)
        self._layout = Layout.of(X, values)
        if self._layout.is_numbered and any(step.needs_wavelengths for step in self._with_nested()):
            raise InputError(
                f"{type(self).__name__} needs wavelengths, and these bands only count 0, 1, 2 and so on. "
                "Pass pandas.DataFrame(X, columns=wavelengths)."
            )
        codes = None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
        target = self._target(y) if self.supervised else np.zeros(len(values))
        check_consistent_length(values, target, codes)
        train = Training(self._layout.matrix(X, values), target, codes, len(getattr(self, "classes_", ())))
        self.checked(train.shape)
        with one_thread():
            return self.learn(train)

    def _with_nested(self) -> Iterator["Method"]:
        yield self
        for parameter in self.parameters().values():
            if parameter.nested is not None:
                yield from _methods_in(getattr(self, parameter.name))

    def _check_parameters(self) -> None:
        if self.task not in (None, *get_args(Task)):
            raise SettingError(
                f"'task' should be 'regression' or 'classification', not {self.task!r}.", "task"
            )
        for name, parameter in self.parameters().items():
            if parameter.nested is None:
                value = getattr(self, name)
                if isinstance(parameter.validated(value), int) and isinstance(value, float | np.floating):
                    raise SettingError(f"'{name}' should be an int, not the float {value}.", name)

    def _target(self, y: Any) -> Floats:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        labels = column_or_1d(y, warn=True)
        is_categorical = getattr(getattr(y, "dtype", None), "name", "") == "category"
        are_classes = is_categorical or labels.dtype.kind in "USb" or isinstance(labels[0], str)
        if hasattr(self, "classes_"):
            delattr(self, "classes_")
        if self.task == "classification" or (self.task is None and are_classes):
            self.classes_, labels = np.unique(labels, return_inverse=True)
        return np.ascontiguousarray(np.asarray_chkfinite(labels, dtype=np.float64))

    def _matrix(self, X: Any) -> Matrix:
        check_is_fitted(self, "_layout")
        return self._layout.matrix(X, validate_data(self, X, dtype=np.float64, order="C", reset=False))


def _methods_in(held: object) -> Iterator[Method]:
    if isinstance(held, Method):
        yield from held._with_nested()
    elif isinstance(held, Mapping | Sequence) and not isinstance(held, str):
        for item in held.values() if isinstance(held, Mapping) else held:
            yield from _methods_in(item)
    elif held is not None:
        raise InputError(f"A chain holds methods of hyperspec.methods, such as PLS(), not {held!r}.")
