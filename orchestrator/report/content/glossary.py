"""What each metric is called in a report, and what it tells."""

from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.run_folder.results_json import ArmResults


class Term(NamedTuple):
    title: str
    meaning: str


TERMS = {
    "avg_accuracy": Term(
        "accuracy over tasks",
        "The mean accuracy over the tasks seen, whatever their sizes. Higher is better.",
    ),
    "val_accuracy": Term(
        "validation accuracy",
        "The accuracy on validation data. A test figure far below it suggests a shortcut.",
    ),
    "last_accuracy": Term("last accuracy", "The share of all images so far that are named rightly."),
    "accuracy_without_copies": Term(
        "accuracy without copies", "The accuracy on those test images of a benchmark that no other split has."
    ),
    "balanced_accuracy": Term(
        "balanced accuracy", "The mean over classes of the share that is named rightly."
    ),
    "avg_incremental_accuracy": Term(
        "incremental accuracy", "The mean, over the experiences, of the accuracy after each."
    ),
    "base_accuracy": Term("base accuracy", "The last accuracy on the classes of the first experience."),
    "novel_accuracy": Term("novel accuracy", "The last accuracy on the classes that came with a few images."),
    "harmonic_accuracy": Term("harmonic mean", "Of base and novel accuracy. It is high only if both are."),
    "task_incremental_accuracy": Term(
        "task-incremental accuracy", "The accuracy when each image's experience is given, to choose within."
    ),
    "rule_fidelity": Term(
        "rule fidelity", "Balanced accuracy against each task's true rule, on fresh scenes from all tasks."
    ),
    "avg_forgetting": Term("forgetting", "The mean fall in accuracy on earlier tasks. Lower is better."),
    "backward_transfer": Term("backward transfer", "What earlier tasks have gained since they were learned."),
    "forward_transfer": Term(
        "forward transfer", "The accuracy on a task just before it is learned, minus an untrained model's."
    ),
    "calibration_error": Term(
        "calibration error", "The mean gap between a prediction's probability and how often it is right."
    ),
    "calibration_error_raw": Term("raw calibration error", "The same, before the model is calibrated."),
    "concept_accuracy": Term(
        "concept accuracy", "The mean over attributes of the share of images that get the right value."
    ),
    "concept_accuracy_held_out": Term(
        "held-out concept accuracy", "The same, on the combinations of concepts that training never showed."
    ),
    "probe_accuracy": Term("probe accuracy", "The accuracy of a linear layer on the concepts alone."),
    "concept_recovery": Term(
        "concept recovery",
        "Whether each true concept has a discovered one of its own: 1 is perfect, noise is 0.",
    ),
    "concept_recovery_untaught": Term(
        "untaught recovery", "Concept recovery over the true concepts that are no task's label."
    ),
    "concept_auc": Term(
        "concept AUC", "The known concepts' AUC on the classes seen: 1 is perfect, noise is 0.5."
    ),
    "concept_auc_unseen": Term("unseen-class AUC", "The known concepts' AUC on the classes not yet seen."),
    "concept_auc_within": Term(
        "AUC within classes",
        "The concepts' AUC among the images of one class. A code for the class scores 0.5.",
    ),
    "described_accuracy": Term(
        "described accuracy",
        "Half way, the classes still to come, told apart by their lists of concepts alone.",
    ),
    "oracle_impurity": Term(
        "impurity",
        "Leakage: how far what a concept's logit tells about the other concepts differs from what its label does. "
        "0 is best.",
    ),
    "intervention_auc": Term(
        "intervention area", "The mean accuracy as more and more concepts are corrected, in a random order."
    ),
    "concepts_per_class": Term("concepts a class", "The mean number of concepts with a weight for a class."),
    "concept_forgetting": Term(
        "concept forgetting", "The mean fall from a concept's best score to its last. Lower is better."
    ),
    "tas": Term("TAS", "How well clusters of one model's concept logits agree with task and label."),
    "tas_published": Term(
        "TAS, as published",
        "TAS on embeddings pooled from the model after each task. A model that only changes between tasks scores "
        "high, so this cannot compare continual with joint training.",
    ),
    "gcas": Term("GCAS", "How well clusters of one model's concept logits agree with the true concepts."),
    "gcas_published": Term("GCAS, as published", "GCAS on the same pooled embeddings as the published TAS."),
    "diag_s": Term(
        "DiagS",
        "1 when the concepts are uncorrelated. Idle concepts raise it, so it is left undefined where none "
        "switches, as in most untrained heads.",
    ),
    "jsd_r": Term(
        "JSD-R", "0 when each discovered concept correlates with one true concept. Idle concepts lower it."
    ),
    "jsd_c": Term("JSD-C", "0 when each true concept correlates with one discovered concept."),
    "concepts_used": Term("concepts used", "How many concepts are on for some images and off for others."),
}

ACCURACY = "accuracy"
"""In a table, this stands for each arm's `headline` metric."""
COUNTS = ("concepts_used", "concepts_per_class")
"""No sample of images bears on these."""


def metric_of(column: str, arm: ArmResults) -> str:
    return arm.headline if column == ACCURACY else column


def title_of(metric: str, arms: Iterable[ArmResults]) -> str:
    """The headline of these arms is plain "accuracy". A user's metric goes by its name."""
    if all(arm.headline == metric for arm in arms):
        return ACCURACY
    return TERMS[metric].title if metric in TERMS else metric
