"""MC² as a method of the task loop: section 3 of its paper."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from trainables.mc2.config import MC2Config
from trainables.mc2.encoder import MultimodalEncoder
from trainables.mc2.pass_through import PassThrough, orthogonal
from trainables.mc2.probe import LinearProbe
from trainables.method import Method, Needs
from trainables.parts.concept_losses import grounding_loss, weighted_bce
from trainables.parts.corrections import (
    ConceptLevels,
    ConceptMeans,
    ConceptTargets,
    calibrated,
    partly_set,
    toward_classes,
)
from trainables.parts.disk_rows import DiskRows
from trainables.parts.known_labels import class_labels, class_shares
from trainables.parts.label_evidence import LabelEvidence
from trainables.parts.replay import Exemplars, replay_batches
from trainables.samples import Inputs, Samples
from trainables.task import Phase, Prediction, Step, Task, Vocabulary


class MC2(Method):
    """Classes and concepts enter as text embeddings, so new ones add no parameter."""

    Config = MC2Config
    version = 2
    kinds = ("classes",)
    chunk = 32
    config: MC2Config
    table: Tensor
    """[K, C]"""
    given_class_text: Tensor
    class_text: Tensor
    """[K, text width]"""
    concept_text: Tensor
    """[C, text width]"""
    text_means: Tensor
    """[2, text width] Of the first experience's classes, and of its concepts. Zero without centring."""

    def __init__(self, config: MC2Config, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        image, text, width = shapes["tokens"][1], shapes["text"][0], config.width
        self.image_adapter = nn.Identity() if image == width else nn.Linear(image, width)
        self.text_adapter = nn.Identity() if text == width else nn.Linear(text, width, bias=False)
        self.encoder = MultimodalEncoder(config)
        self.neuron = nn.Linear(width, 1)
        self.grounding = nn.Linear(width, text)
        self.pass_through = (
            PassThrough(shapes["pooled"][0], width, config.shrinkage) if config.pass_through else None
        )
        self.buffer = Exemplars(config.buffer)
        self.means = ConceptMeans()
        self.targets = ConceptTargets()  # What a set concept's embedding gains, or is replaced by.
        self.levels = ConceptLevels()  # Where its neuron goes.
        self.evidence = LabelEvidence()
        self.probe, self.taught_probe = LinearProbe(), LinearProbe()
        self.register_buffer("text_means", torch.zeros(2, text))
        for name in ("table", "given_class_text", "class_text", "concept_text"):
            self.register_buffer(name, torch.zeros(0, 0), persistent=False)
        self.register_load_state_dict_post_hook(MC2._whiten_classes)

    @classmethod
    def needs(cls, config: MC2Config) -> Needs:
        return Needs(inputs=("pooled", "tokens"), concepts=True, text=True, long_runs=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        table, classes, concepts = vocabulary.table, vocabulary.class_text, vocabulary.concept_text
        assert table is not None and classes is not None and concepts is not None
        self.table, first = table, not len(self.table)
        self.class_text, self.concept_text = classes.float(), concepts.float()
        if first and self.config.centre_text:
            self.text_means = torch.stack([self.class_text.mean(0), self.concept_text.mean(0)])
        self.given_class_text = self.class_text
        self.evidence.grow(table)
        self._whiten_classes()
        if self.pass_through:
            self.pass_through.sums.grow(len(table))

    def _whiten_classes(self, *_: object) -> None:
        """Also after loading, which brings the first experience's `text_means`."""
        if self.config.whiten_text and len(self.given_class_text):
            self.class_text = orthogonal(self.given_class_text - self.text_means[0]) + self.text_means[0]

    def begin_task(self, task: Task) -> list[Phase]:
        config, held = self.config, self.buffer.recall(task)

        @cache
        def measure() -> None:
            """It reads labels, so it waits for the first epoch."""
            if self.pass_through:
                self.pass_through.measure(task.train)

        def batches(rng: np.random.Generator) -> Iterator[Samples]:
            measure()
            return replay_batches(task.train, held, config.batch_size, rng)

        phase = Phase(
            self.parameters(),
            config.epochs,
            config.lr,
            batches,
            partial(self._loss, task.index, class_labels(task.train + held, self.table)),
            weight_decay=config.weight_decay,
            final_lr=min(config.final_lr, config.lr),
            stop=partial(self._converged, task.val, []),
        )
        return [phase]

    def end_task(self, task: Task) -> None:
        self.buffer.remember(task)
        if self.config.interventions == "shifted":
            self.evidence.add(task.train, self.table)

    def analyse(self, everything: Task) -> None:
        """One pass of the encoder gives the concepts' means and the probes' training data."""
        train, (classes, concepts) = everything.train, self.table.shape
        neurons = DiskRows(len(train), concepts, self.table.device)
        totals, counts = self.table.new_zeros(classes, self.config.width), self.table.new_zeros(classes)

        def embedded() -> Iterator[tuple[Tensor, Tensor]]:
            for chunk in train.chunks(self.chunk):
                encoded = self._encode(inputs := chunk.inputs())
                embeddings = self._with_pooled(encoded, inputs)
                members = one_hot(torch.from_numpy(chunk.labels), classes).to(embeddings)
                neurons.append(self._neurons(encoded, inputs))
                totals.add_(members.T @ embeddings.sum(1))
                counts.add_(members.sum(0))
                yield embeddings, chunk.concept_labels(self.table)

        self.means.fit(embedded())
        self.levels.fit((neurons[rows], train[rows].concept_labels(self.table)) for rows in neurons.slices())
        fitting = neurons, train.labels, classes, self.config.probe
        self.probe.fit(*fitting, everything.random("probe"))
        if self.config.probe.corrected:
            corrected = partial(self._corrected, train, everything.random("corrections"))
            self.taught_probe.fit(*fitting, everything.random("probe"), corrected)
        self.targets.active, self.targets.inactive = self._targets(train, totals, counts)
        self.evidence.calibrate(self, everything)

    def _targets(self, train: Samples, totals: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """`totals` [K, w] sum all embeddings of each class's images, and `counts` [K] count those images."""
        means, seen = (self.means.active, self.means.inactive), counts > 0
        if self.config.interventions == "mean":
            return means
        if self.config.interventions == "calibrated":
            return calibrated(*means, self.table[seen], totals[seen], counts[seen])
        class_means = totals / counts.clamp(min=1)[:, None]
        shifts = toward_classes(class_shares(train, self.table), self._classes(), class_means)
        return shifts, -shifts

    def _moved(self, interventions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Masks [n, C] as numbers: the concepts that keep their own embedding, and those that get each target."""
        on, off = (state.to(self.table) for state in self.means.states(self.evidence.others(interventions)))
        kept = torch.ones_like(on) if self.config.interventions == "shifted" else 1 - on - off
        return kept, on, off

    def embed(self, inputs: Inputs) -> Tensor:
        """[n, C, w] The multimodal concepts c'."""
        return self._with_pooled(self._encode(inputs), inputs)

    def _encode(self, inputs: Inputs) -> Tensor:
        """[n, C, w] The encoder's part of them, which the grounding reads."""
        return self.encoder(self.image_adapter(inputs["tokens"]), self.text_adapter(self._anchors()))

    def _with_pooled(self, encoded: Tensor, inputs: Inputs) -> Tensor:
        if not (path := self.pass_through):
            return encoded
        return encoded + path.embedding(path(inputs["pooled"]))[:, None]

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return self.predictor(inputs)(interventions)

    def predictor(self, inputs: Inputs) -> Callable[[Tensor | None], Prediction]:
        encoded, classes = self._encode(inputs), self._classes()
        embeddings, own_neurons = self._with_pooled(encoded, inputs), self._neurons(encoded, inputs)

        def predict(interventions: Tensor | None) -> Prediction:
            extras = {}
            if interventions is None:
                total = embeddings.sum(1)
            else:
                kept, on, off = self._moved(interventions)
                untouched = (kept[:, None] @ embeddings).squeeze(1)
                total = untouched + on @ self.targets.active + off @ self.targets.inactive
                if self.config.interventions == "calibrated":  # Reports show what calibration adds.
                    plain = untouched + on @ self.means.active + off @ self.means.inactive
                    extras["plain_means"] = plain @ classes.T
            extras |= self._probed(own_neurons, interventions)
            logits = total @ classes.T + self.evidence.logits(interventions)
            return Prediction(logits, own_neurons, extras=extras)

        return predict

    def _probed(self, neurons: Tensor, interventions: Tensor | None) -> dict[str, Tensor]:
        """The probes' logits. A probe reads whatever the neurons hold, so by default it takes no corrections."""
        if not self.probe.fits(*self.table.shape):
            return {}
        if not self.config.probe.corrected:
            return {"probe": self.probe(neurons)} if interventions is None else {}
        neurons = self.levels.apply_to(neurons, interventions)
        return {"probe": self.probe(neurons), "taught_probe": self.taught_probe(neurons)}

    def concept_shares(self, inputs: Inputs, output: int, interventions: Tensor | None = None) -> Tensor:
        """[n, C] Each concept's term of the logit of class `output`. The terms add up to it."""
        direction = self._classes()[output]
        shares = self.embed(inputs) @ direction
        if interventions is None:
            return shares
        kept, on, off = self._moved(interventions)
        added = on * (self.targets.active @ direction) + off * (self.targets.inactive @ direction)
        return kept * shares + added + self.evidence.shares(interventions, output)

    def phrase_logits(self, inputs: Inputs, text: Tensor) -> Tensor:
        anchors = self.text_adapter(torch.cat([self._anchors(), text - self.text_means[1]]))
        encoded = self.encoder(self.image_adapter(inputs["tokens"]), anchors)
        return self._neurons(encoded, inputs, anchors)[:, -len(text) :]

    def attention_maps(self, inputs: Inputs) -> Tensor:
        """[n, C, t] Each concept's attention to each image token in the last layer, averaged over the heads."""
        return self.attention_by_head(inputs).mean(1)

    def attention_by_head(self, inputs: Inputs) -> Tensor:
        """[n, heads, C, t]"""
        image, concepts = self.image_adapter(inputs["tokens"]), self.text_adapter(self._anchors())
        return self.encoder.attention_by_head(image, concepts)

    def _anchors(self) -> Tensor:
        return self.concept_text - self.text_means[1]

    def _classes(self) -> Tensor:
        """[K, w] The vectors y, scaled so that their product with the sum of the c' is the class logit."""
        classes = self.text_adapter(self.class_text - self.text_means[0])
        return classes / len(self.concept_text) if self.config.class_logit == "mean" else classes

    def _neurons(self, encoded: Tensor, inputs: Inputs, anchors: Tensor | None = None) -> Tensor:
        """`anchors` are the adapted texts of the concepts, if those are not the known ones."""
        neurons = self.neuron(encoded).squeeze(-1)
        if not (path := self.pass_through):
            return neurons
        anchors = self.text_adapter(self._anchors()) if anchors is None else anchors
        return neurons + path.neurons(path(inputs["pooled"]), anchors)

    def _corrected(
        self, train: Samples, rng: np.random.Generator, neurons: Tensor, rows: np.ndarray
    ) -> Tensor:
        """`neurons` [n, C], of those `rows` of `train`, with a random share of each set to its labels."""
        return self.levels.apply_to(neurons, partly_set(train[rows].concept_labels(self.table), rng))

    def sample_losses(self, inputs: Inputs, labels: Tensor, active: Tensor) -> Tensor:
        """[n, 2] Each image's cross-entropy plus weighted grounding loss, and its WBCE with the labels `active`."""
        return self._losses(self._encode(inputs), inputs, labels, active)

    def _losses(self, encoded: Tensor, inputs: Inputs, labels: Tensor, active: Tensor) -> Tensor:
        weights, total = self.config.loss, encoded.sum(1)
        if path := self.pass_through:
            total = total + encoded.shape[1] * path.embedding(path(inputs["pooled"]))
        loss = cross_entropy((total @ self._classes().T).float(), labels, reduction="none")
        if weights.grounding:
            drift = grounding_loss(encoded, self._anchors(), self.grounding.weight, self.grounding.bias)
            loss = loss + weights.grounding * drift
        concepts = weighted_bce(self._neurons(encoded, inputs), active, weights.reduction)
        return torch.stack([loss, concepts], dim=1)

    def _loss(self, task: int, by_class: Tensor, step: Step) -> dict[str, Tensor]:
        labels = map(step.local, (step.labels, step.samples.concept_labels(self.table)))
        encoded = self._encode(step.inputs)
        loss, concepts = step.gather(self._losses(encoded, step.inputs, *labels)).unbind(1)
        if not self.config.replay.concepts:
            concepts = concepts[step.tasks >= task]
        terms = {
            "classes and grounding": loss.mean(),
            "concepts": self.config.loss.concepts * concepts.mean(),
        }
        if self.config.replay.drawn:
            terms["drawn"] = self._drawn_loss(encoded, by_class, step)
        return terms

    def _drawn_loss(self, encoded: Tensor, by_class: Tensor, step: Step) -> Tensor:
        """A drawn sample has no tokens, so it borrows the encoder's outputs for one of the batch's images.

        Its concept labels are those of `by_class` [K, C], which hold for its whole class.
        """
        path, config = self.pass_through, self.config
        assert path
        drawn, labels = path.drawn(config.replay.drawn, step.rng)
        totals, neurons = (
            step.gather(output).repeat(-(-len(drawn) // len(step.samples)), 1)[: len(drawn)]
            for output in (encoded.sum(1), self.neuron(encoded).squeeze(-1))
        )
        logits = (totals + encoded.shape[1] * path.embedding(drawn)) @ self._classes().T
        loss = cross_entropy(logits.float(), labels)
        if not config.replay.concepts:
            return loss
        neurons = neurons + path.neurons(drawn, self.text_adapter(self._anchors()))
        return (
            loss
            + config.loss.concepts * weighted_bce(neurons, by_class[labels], config.loss.reduction).mean()
        )

    @torch.no_grad()
    def _converged(self, val: Samples, history: list[float], epochs: int) -> bool:
        """Whether the cross-entropy on this experience's validation data is no lower than an epoch ago."""
        if self.config.stop_after is None or epochs < self.config.stop_after - 1 or not len(val):
            return False
        history.append(0.0)
        for chunk in val.chunks(self.chunk):
            logits = self.predict(chunk.inputs()).logits
            labels = torch.from_numpy(chunk.labels).to(logits.device)
            history[-1] += cross_entropy(logits, labels, reduction="sum").item()
        return len(history) > 1 and history[-1] >= history[-2]
