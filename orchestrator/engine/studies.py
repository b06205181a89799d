"""What proposes a search's points: Ray's `OptunaSearch`, or without Ray the same Optuna study directly."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from datagen.common.records import Config

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler


class Study(Protocol):
    """It maximises. Trials are known by number."""

    def enqueue(self, point: Mapping[str, Any]) -> None:
        """Have `ask` give these values next."""

    def ask(self) -> tuple[int, Config]: ...

    def tell(self, number: int, score: float | None) -> None:
        """None counts as worst."""

    def discard(self, number: int) -> None:
        """The sampler learns nothing from this trial."""


NewStudy = Callable[[Mapping[str, Any], "BaseSampler"], Study]
"""From Optuna's distributions by key, and a sampler."""


class PlainStudy:
    def __init__(self, space: Mapping[str, Any], sampler: "BaseSampler") -> None:
        import optuna

        self._space, self._states = dict(space), optuna.trial.TrialState
        self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def enqueue(self, point: Mapping[str, Any]) -> None:
        self._study.enqueue_trial(dict(point))

    def ask(self) -> tuple[int, Config]:
        trial = self._study.ask(self._space)
        return trial.number, trial.params

    def tell(self, number: int, score: float | None) -> None:
        self._study.tell(number, score, self._states.PRUNED if score is None else self._states.COMPLETE)

    def discard(self, number: int) -> None:
        self._study.tell(number, state=self._states.FAIL)
