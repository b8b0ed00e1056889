"""Models whose fit is made of many smaller fits, which the runner can spread over its workers."""

from collections.abc import Generator
from typing import Any

from hyperspec.matrix import Shape, Training
from hyperspec.methods.method import method
from hyperspec.methods.model import Model


@method
class DivisibleModel(Model):
    """The result is the same whether the pieces run here, one by one, or anywhere in any order."""

    def worth_dividing(self, shape: Shape) -> bool:
        """Whether a piece takes long enough to pay for its trip to a worker and the cache."""
        raise NotImplementedError

    def rounds(self, shape: Shape) -> Generator[list[Any], list[Any], Any]:
        """Yield lists of pieces, receive their results, and return a summary for `conclude`.

        This sees no data. A piece pickles, and its `repr` is its cache key.
        """
        raise NotImplementedError

    def piece_work(self, shape: Shape, piece: Any) -> float:
        raise NotImplementedError

    def attempt(self, train: Training, piece: Any) -> Any:
        raise NotImplementedError

    def conclude(self, train: Training, summary: Any) -> None:
        """Fit the final model."""
        raise NotImplementedError

    def _fit(self, train: Training) -> None:
        rounds = self.rounds(train.shape)
        try:
            pieces = next(rounds)
            while True:
                pieces = rounds.send([self.attempt(train, piece) for piece in pieces])
        except StopIteration as finished:
            self.conclude(train, finished.value)
