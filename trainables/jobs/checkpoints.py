"""A checkpoint after each task: the method's state, the optimiser's, and the run's record so far."""

from collections.abc import Callable

from safetensors.torch import load

from datagen.common.records import Record
from datagen.storage.folder import Folder
from datagen.storage.result import DamagedResultError, Result
from trainables.evaluation.run_record import FinalRunRecord
from trainables.saved_model.state import WEIGHTS, load_state, load_training, state_files, training_files
from trainables.training.loop import Learner
from trainables.training.stream import Stream

KEPT = 2


class _Checkpoint(Record):
    seed: int
    done: int
    """The number of finished tasks."""
    record: FinalRunRecord
    artefacts: list[str] = []


class Checkpoints:
    """The last `KEPT` checkpoints of one run, in folders named by the number of finished tasks."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def after(self, done: int) -> Folder:
        return self.folder / f"{done:04d}"

    def save(self, learner: Learner, stream: Stream, record: FinalRunRecord) -> None:
        files = {**state_files(learner.method), **training_files(learner, stream)}
        artefacts = list(learner.method.artefacts)
        meta = _Checkpoint(seed=learner.seed, done=learner.done, record=record, artefacts=artefacts)
        Result(self.after(learner.done)).write(files, meta.as_json())
        for done in self._stored():
            if not learner.done - KEPT < done <= learner.done:
                self.after(done).delete()

    def newest_intact(self, usable: Callable[[FinalRunRecord], bool]) -> int:
        """The tasks done in the newest checkpoint that is not torn and whose record is `usable`; else 0."""
        results = ((done, Result(self.after(done))) for done in self._stored())
        intact = (done for done, r in results if r.is_complete(deep=True) and usable(_meta(r).record))
        return next(intact, 0)

    def restore(self, learner: Learner, stream: Stream, done: int) -> FinalRunRecord:
        """Load the checkpoint after `done` tasks into a new `learner`, and return its record."""
        result = Result(self.after(done))
        if (meta := _meta(result)).seed != learner.seed:
            raise DamagedResultError(f"{result.folder} belongs to another run. Delete it and run again.")
        for step in range(done):
            learner.method.grow(stream.vocabulary(step))
        learner.method.to(stream.device).eval()
        load_state(learner.method, load(result.read(WEIGHTS)), meta.artefacts, result.read)
        load_training(learner, stream, result.read)
        learner.done = done
        return meta.record

    def _stored(self) -> list[int]:
        return sorted((int(name) for name in self.folder.names() if name.isdecimal()), reverse=True)


def _meta(checkpoint: Result) -> _Checkpoint:
    return _Checkpoint.model_validate(checkpoint.meta())
