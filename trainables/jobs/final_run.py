"""A final run: a trial that also stores its outputs and its model. Only this reads test labels."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch

from datagen.common.keys import derive_seed, random_stream
from trainables.abilities import Analyses, SeesObjects
from trainables.evaluation.calibration import calibration_on
from trainables.evaluation.errors import surest_mistakes
from trainables.evaluation.interventions import intervention_curves
from trainables.evaluation.meaning import concepts_per_class, described
from trainables.evaluation.outputs import Snapshot, encode_snapshot, extremes, snapshot_file, snapshot_name
from trainables.evaluation.parameters import count_parameters
from trainables.evaluation.pictures import crops, sheet, thumbnails
from trainables.evaluation.random_floor import random_floor
from trainables.evaluation.run_record import FinalRunRecord, SamplesKept
from trainables.jobs.trial import TrialRun
from trainables.method import Method
from trainables.samples import Samples, as_stored
from trainables.saved_model.familiarity import Familiarity
from trainables.saved_model.writing import Confidence, Trained, model_contents
from trainables.task import Vocabulary
from trainables.training.loop import Learner


class FinalRun(TrialRun):
    """`trainables.evaluation.outputs` describes the files that it stores."""

    stored_as = FinalRunRecord

    def observe(self, method: Method, step: int) -> float:
        samples, read = (
            self.held_out(),
            set().union(*self.worker_group.collect(self.stream.earlier_read(step))),
        )
        snapshot = self.snapshot(method, samples)
        if "embeddings" in snapshot["val"]:
            is_of_task = {split: held.tasks == self.stream.last_task(step) for split, held in samples.items()}
            seed = derive_seed(self.job.seed, "untrained", step)
            untrained = self.untrained_snapshot(
                seed, {split: held[is_of_task[split]] for split, held in samples.items()}
            )
            for split, outputs in snapshot.items():
                outputs["embeddings"] = outputs["embeddings"][is_of_task[split]]
                outputs["untrained_embeddings"] = untrained[split]["embeddings"]
        self.store(snapshot_name(step), snapshot)
        if (
            step + 1 == self.job.stream.steps // 2
            and "concepts" in snapshot["scored"]
            and self.worker_group.leads
        ):
            self.describe(method, step, snapshot["scored"]["concepts"].shape[1])
        seen = len(self.stream.task(step, self.job.seed, everything=True).train)
        self.record.memory.append(SamplesKept(remembered=method.remembered(), read=len(read), seen=seen))
        if step == self.job.stream.steps - 1:
            self.observe_last(snapshot, samples)
        return self.accuracy_so_far(snapshot["val"], samples["val"], step)

    def observe_last(self, snapshot: Snapshot, samples: dict[str, Samples]) -> None:
        """The model is calibrated on the stored outputs, so a resumed run and the report agree with it."""
        val = samples["val"]
        self.record.calibration = calibration_on(snapshot["val"], val.labels, val.tasks, self.scenario)
        if self.job.illustrated and self.worker_group.leads:
            self.store("thumbnails", {"scored": thumbnails(self.job.stream, self.shown(snapshot, samples))})

    def finish(self, learner: Learner) -> None:
        job, method, samples = self.job, learner.method, self.held_out()
        vocabulary = self.stream.vocabulary(job.stream.steps - 1)
        self.record_facts(method)
        self.record_untrained(method, samples)
        if isinstance(method, Analyses):
            self.analyse(method, samples["scored"])
        if vocabulary.table is not None:
            self.record_concepts(method, vocabulary, samples["scored"])
        self.store("truth", self.truth(samples, vocabulary))
        if job.stream.fresh and self.worker_group.leads:
            self.answer_fresh_scenes(method)
        if isinstance(method, SeesObjects) and job.illustrated and self.worker_group.leads:
            self.store("crops", crops(job.stream, samples["val"], method))
            self.store("sheet", {"val": {"image": sheet(job.stream, samples["val"], method)}})
        self.store_model(learner, vocabulary, samples["val"])

    def record_untrained(self, method: Method, samples: dict[str, Samples]) -> None:
        """The outputs of the model before training, and how much of it training has changed."""
        with self.as_pretrained():
            snapshot = self.snapshot(untrained := self.untrained(self.job.seed), samples)
        for outputs in snapshot.values():
            outputs.pop("embeddings", None)
        self.store("untrained", snapshot)
        self.record.parameters = count_parameters(method, untrained, self.stream.tail)

    def store_model(self, learner: Learner, vocabulary: Vocabulary, val: Samples) -> None:
        stream, familiarity = self.stream, None
        if self.scenario.outputs_grow and "pooled" in stream.shapes:
            train = stream.task(stream.plan.steps - 1, self.job.seed, everything=True).train
            familiarity = Familiarity.empty(*stream.shapes["pooled"]).extended(
                len(vocabulary.outputs), train, val
            )
        confidence = Confidence(self.record.calibration, familiarity)
        discovered = self.evaluate(learner.method, val).get("concepts") if vocabulary.table is None else None
        trained = Trained(learner, stream, self.job.method, self.job.config, self.job.card)
        for name, data in model_contents(trained, discovered, confidence).with_card():
            self.put(f"model/{name}", data)

    def record_facts(self, method: Method) -> None:
        plan, record = self.job.stream, self.record
        assert self.job.scored_on
        record.kind, record.joint, record.scored_on = plan.kind, plan.joint, self.job.scored_on
        record.tasks = [[group.title for group in task] for task in plan.tasks]
        record.fold = plan.fold.number if plan.fold else None
        record.refused = self.stream.refused(self.job.scored_on) or None
        record.blurry = plan.is_blurry or None
        record.few_shot = bool(plan.shots and plan.shots.first_task and len(plan.tasks) > 1) or None
        record.held_out = list(map(list, plan.held_out))
        record.state_bytes = sum(tensor.nbytes for tensor in method.state_dict().values())
        record.sample_bytes = self.stream.sample_bytes

    def analyse(self, method: Method, scored: Samples) -> None:
        assert isinstance(method, Analyses)
        torch.manual_seed(derive_seed(self.job.seed, "analyse"))
        with torch.no_grad():
            method.analyse(self.stream.task(self.job.stream.steps - 1, self.job.seed, everything=True))
        self.store("analysed", {"scored": _extras(self.evaluate(method, scored))})

    def record_concepts(self, method: Method, vocabulary: Vocabulary, scored: Samples) -> None:
        """For a method that is given each class's concepts."""
        steps = range(self.job.stream.steps)
        self.record.concepts_known = [len(self.stream.vocabulary(step).concepts) for step in steps]
        if self.worker_group.leads and method.predict(scored[:1].inputs()).concepts is not None:
            self.test_concepts(method, vocabulary, scored)

    def truth(self, samples: dict[str, Samples], vocabulary: Vocabulary) -> Snapshot:
        truth = {
            split: {"ids": held.ids, "tasks": held.tasks, "labels": held.labels, "concepts": held.concepts}
            for split, held in samples.items()
        }
        if ties := dict(self.job.stream.ties):
            truth["scored"]["units"] = np.array(
                [ties.get(each, each) for each in samples["scored"].ids.tolist()]
            )
        if (is_copy := np.isin(samples["scored"].ids, self.job.stream.tested_copies)).any():
            truth["scored"]["is_copy"] = is_copy
        if (table := vocabulary.table) is not None:
            truth["classes"] = {"concepts": table.cpu().numpy().astype(np.int8)}
            if self.job.stream.labelled_by_sample:
                truth["scored"]["concept_labels"] = as_stored(samples["scored"].concept_labels(table))
        return truth

    @torch.no_grad()
    def answer_fresh_scenes(self, method: Method) -> None:
        fresh, verdicts = self.stream.fresh()
        logits = torch.cat([method.predict(part.inputs()).logits for part in fresh.chunks(method.chunk)])
        self.store("fresh", {"scored": {"answers": (logits > 0).cpu().numpy(), "verdicts": verdicts > 0}})

    def describe(self, method: Method, step: int, concepts: int) -> None:
        """Have the model name the classes that are still to come, from their lists."""
        stream, scored = self.stream, self.held_out()["scored"]
        now, whole = stream.vocabulary(step), stream.vocabulary(stream.plan.steps - 1)
        if concepts == len(now.concepts) and len(whole.outputs) > len(now.outputs) + 1:
            coming = scored[scored.tasks > step]
            predictions = described(method, now, whole, stream.held_out("val", step), coming)
            self.store("described", {"scored": {"ids": coming.ids, "predictions": predictions}})

    def test_concepts(self, method: Method, vocabulary: Vocabulary, scored: Samples) -> None:
        job, rng = self.job, random_stream(self.job.seed, "interventions")
        assert vocabulary.table is not None
        self.record.interventions = intervention_curves(method, scored, vocabulary, self.scenario, rng)
        self.record.concepts_per_class = concepts_per_class(method, len(vocabulary.concepts))
        if job.illustrated and "pooled" in self.stream.shapes:
            train = self.stream.task(job.stream.steps - 1, job.seed, everything=True).train
            floor = random_floor(train, scored, vocabulary.table, random_stream(job.seed, "floor"))
            self.store("floor", {"scored": floor.predictions})
            if floor.skipped:
                self.record.floor_skipped = floor.skipped

    def held_out(self) -> dict[str, Samples]:
        assert self.job.scored_on
        val = self.stream.held_out("val")
        return {"val": val, "scored": val if self.job.chooses else self.stream.scored(self.job.scored_on)}

    def snapshot(self, method: Method, samples: dict[str, Samples]) -> Snapshot:
        val = self.evaluate(method, samples["val"])
        is_val = np.array_equal(samples["val"].ids, samples["scored"].ids)
        scored = dict(val) if is_val else self.evaluate(method, samples["scored"])
        if self.scenario.outputs_grow and "concepts" in val:  # Thousands a sample: keep few bytes.
            del val["concepts"]
            scored["concepts"] = scored["concepts"].clip(-6e4, 6e4).astype(np.float16)
        return {"val": val, "scored": scored}

    def shown(self, snapshot: Snapshot, samples: dict[str, Samples]) -> set[int]:
        """By id: one image of each class and the surest mistakes, or both ends of each discovered concept."""
        scored = samples["scored"]
        if self.scenario.outputs_grow:
            truth = {split: {"labels": held.labels, "tasks": held.tasks} for split, held in samples.items()}
            mistakes, _ = surest_mistakes(snapshot, truth, self.scenario)
            return set(scored.ids[[*np.unique(scored.labels, return_index=True)[1], *mistakes]].tolist())
        if "concepts" not in snapshot["scored"]:
            return set()
        return set(scored.ids[np.ravel(extremes(snapshot["scored"]["concepts"]))].tolist())

    def untrained_snapshot(self, seed: int, samples: dict[str, Samples]) -> Snapshot:
        with self.as_pretrained():
            return self.snapshot(self.untrained(seed), samples)

    def as_pretrained(self) -> AbstractContextManager[None]:
        return self.stream.tuning.pretrained() if self.stream.tuning else nullcontext()

    def untrained(self, seed: int) -> Method:
        """A model that is ready for its first task, but has an output for every task."""
        method = self.new_method(seed)
        for step in range(self.job.stream.steps if self.scenario.outputs_grow else 1):
            torch.manual_seed(derive_seed(seed, "torch", step))
            method.grow(self.stream.vocabulary(step))
            method.to(self.stream.device).eval()
            if step == 0:
                method.begin_task(self.stream.task(0, seed))
        return method

    def store(self, name: str, snapshot: Snapshot) -> None:
        self.put(snapshot_file(name), encode_snapshot(snapshot))

    def put(self, name: str, data: bytes) -> None:
        if self.worker_group.leads:
            self.record.files = {**(self.record.files or {}), name: self.result.put(name, data)}


def _extras(outputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What `analyse` may change."""
    return {
        name: values for name, values in outputs.items() if name not in ("logits", "concepts", "embeddings")
    }
