"""A checkpoint after each task: the model with its buffers, Adam's moments, and the record so far."""

from collections.abc import Callable
from typing import Any

from safetensors.torch import load, save

from datagen.storage.folder import Folder
from datagen.storage.result import DamagedResultError, Result
from trainables.jobs.state import WEIGHTS, load_state, plain_tensors, state_files
from trainables.training.loop import Learner
from trainables.training.stream import Stream

KEPT = 2


class Checkpoints:
    """The last `KEPT` checkpoints of one run, in folders named by the number of finished tasks."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def save(self, learner: Learner, record: dict[str, Any]) -> None:
        states = learner.moments.items()
        moments = {f"{name}:{key}": value for name, state in states for key, value in state.items()}
        files = {**state_files(learner.method), "optimizer.safetensors": save(plain_tensors(moments))}
        artefacts = list(learner.method.artefacts)
        meta = {"seed": learner.seed, "done": learner.done, "record": record, "artefacts": artefacts}
        Result(self.folder / f"{learner.done:04d}").write(files, meta)
        for done in self._stored():
            if not learner.done - KEPT < done <= learner.done:
                self.folder.delete(f"{done:04d}")

    def newest_intact(self, usable: Callable[[dict[str, Any]], bool]) -> int:
        """The tasks done in the newest checkpoint that is not torn and whose record is `usable`; else 0."""
        results = ((done, Result(self.folder / f"{done:04d}")) for done in self._stored())
        intact = (done for done, r in results if r.is_complete(deep=True) and usable(r.meta()["record"]))
        return next(intact, 0)

    def restore(self, learner: Learner, stream: Stream, done: int) -> dict[str, Any]:
        """Load the checkpoint after `done` tasks into a new `learner`, and return its record."""
        result = Result(self.folder / f"{done:04d}")
        if (meta := result.meta())["seed"] != learner.seed:
            raise DamagedResultError(f"{result.folder} belongs to another run. Delete it and run again.")
        for step in range(done):
            learner.method.grow(stream.vocabulary(step))
        learner.method.to(stream.device).eval()
        load_state(
            learner.method, load(result.read(WEIGHTS)), meta.get("artefacts", ()), result.read
        )
        for key, value in load(result.read("optimizer.safetensors")).items():
            name, _, moment = key.rpartition(":")
            learner.moments.setdefault(name, {})[moment] = value.clone()
        learner.done = done
        return meta["record"]

    def _stored(self) -> list[int]:
        return sorted((int(name) for name in self.folder.names() if name.isdecimal()), reverse=True)
