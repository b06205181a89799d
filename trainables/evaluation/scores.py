"""The record of one final run's scores."""

from datagen.common.records import Record
from trainables.evaluation.run_record import InterventionCurves, ParameterCounts
from trainables.explanations import RuleSummary


class KeptMemory(Record):
    """What a run carried from one task to the next."""

    buffer_share: float | None
    """The share of past training samples that the last task could replay."""
    state_bytes: int
    """Of the weights and statistics."""
    buffer_bytes: int
    """Of the replayed samples' features."""
    kept_bytes: int
    """Both, with all else that a checkpoint holds."""


class Correlations(Record):
    """Matthews correlations of concepts that are thresholded at 0.5."""

    predicted_by_true: list[list[float]]
    """[discovered, true]"""
    predicted_by_predicted: list[list[float]]
    """[discovered, discovered]"""
    constant_predicted: list[int]
    """The discovered concepts that never switch."""
    constant_true: list[int]
    """The true concepts that never switch."""


class ConceptMatch(Record):
    """A true concept, and the discovered one that follows it."""

    true: int
    """Its index."""
    predicted: int | None
    """The index of its match after the last task."""
    sign: int
    """-1 if that is its opposite."""
    taught: bool
    """Whether it is some task's label."""
    scores: list[float]
    """Its recovery after each task."""


class RandomFloor(Record):
    """How far a few random directions of the features get each class."""

    counts: list[int]
    """The numbers of directions."""
    accuracies: list[float]
    """For each."""
    skipped: list[int] | None = None
    """The counts that were left out."""
    reason: str | None = None
    """Why."""


class Details(Record):
    """What scoring finds beside single numbers. Most of it applies only to some methods or data."""

    chance: dict[str, float] = {}
    """For each accuracy, the best score without looking at the image."""
    chance_curve: list[float] = []
    """Chance after each task, for `avg_accuracy`."""
    chance_curve_by_image: list[float] | None = None
    """The same for `last_accuracy`."""
    rules: list[RuleSummary] | None = None
    """Each task's rule."""
    rule_fidelities: list[float | None] | None = None
    """Each task's fidelity."""
    concept_matches: list[ConceptMatch] | None = None
    """For each true concept that varies."""
    mcc: Correlations | None = None
    """Of discovered concepts."""
    concept_auc_matrix: list[list[float | None]] | None = None
    """`[z][j]` is the mean AUC, after experience `z`, of the concepts that came with experience `j`."""
    attribute_accuracies: dict[str, dict[str, float]] | None = None
    """By metric, each attribute's accuracy."""
    described_classes: int | None = None
    """How many classes were told apart by their descriptions."""
    random_floor: RandomFloor | None = None
    """The control for sparse concept models."""


class _Metrics(Record):
    accuracy_matrix: list[list[float | None]]
    """`[z][j]` is the accuracy on task `j` after task `z`. It is null for later tasks. Joint, it has one row."""
    metrics: dict[str, float | None]
    """Each [metric](metrics.md)."""
    undefined: dict[str, str]
    """The reason for each null among them."""
    curves: dict[str, list[float | None]]
    """A metric after each task."""


class Scores(Details, _Metrics):
    tasks: list[list[str]] | None = None
    """The names in each of this seed's tasks."""
    concepts_known: list[int] | None = None
    """How many concepts it knew after each task."""
    interventions: InterventionCurves | None = None
    """For a method that is given concepts."""
    fold: int | None = None
    """With folds, which one it was tested on."""
    refused: list[int] | None = None
    """The ids of any images that its object finder refused, which no score includes."""
    parameters: ParameterCounts | None = None
    """How many numbers it predicts with."""
    memory: KeptMemory
    """What it kept between tasks."""

    def chance_after_each_task(self, metric: str) -> list[float]:
        """For `last_accuracy` or `avg_accuracy`."""
        return (self.chance_curve_by_image or []) if metric == "last_accuracy" else self.chance_curve


class ScoredRun(Record):
    scores: Scores
    answers: str
    """`Answers` as text, from which the intervals are drawn."""
