"""Each task's learned rule beside the true one, and the objects behind each concept."""

import re
from collections.abc import Sequence

from datagen.storage.result import Result
from orchestrator.report.content.blocks import Block, Cards, CropCard, Fold, RuleCard, Sheet
from orchestrator.report.results.study import Study
from orchestrator.run_folder.results_json import (
    ArmResults,
)
from orchestrator.upgrade.model_cards import stored_card
from trainables.evaluation.outputs import read_snapshot, snapshot_file
from trainables.explanations import RuleSummary

_LEAD = (
    "Concepts are clusters of objects, unless the results' notes say that an arm was given words or labels. "
    "A word in square brackets is the true concept that one follows best on validation data. Fidelity is balanced "
    "accuracy against the true rule, on fresh scenes from all tasks."
)


def rules(study: Study) -> list[Block]:
    found: list[Block] = []
    for name, arm in study.scored.items():
        seed, result = arm.seeds[0], study.first_seed(name)
        if seed.rules or snapshot_file("crops") in result.files():
            likeness, outputs = _likeness(result), stored_card(result).outputs
            inside: list[Block] = [
                *_sheet(result),
                Cards(_crop_cards(result, likeness)),
                Cards([_rule_card(rule, arm, outputs, likeness) for rule in seed.rules or ()]),
            ]
            found.append(Fold(f"{name}, seed {seed.seed}", inside, open=not found))
    return [_LEAD, *found] if found else []


def _likeness(result: Result) -> dict[str, str]:
    """For each discovered concept, the true one that it is like."""
    card = stored_card(result)
    phrases = zip(card.concept_names, card.concept_likeness, strict=False)
    return {name: like[1] for name, phrase in phrases if (like := re.match(r"like (.*), r = ", phrase))}


def _sheet(result: Result) -> list[Sheet]:
    image = read_snapshot(result, "sheet")["val"]["image"] if snapshot_file("sheet") in result.files() else ()
    return (
        [Sheet("Some validation images, with the objects that were found", bytes(image))]
        if len(image)
        else []
    )


def _crop_cards(result: Result, likeness: dict[str, str]) -> list[CropCard]:
    crops = read_snapshot(result, "crops") if snapshot_file("crops") in result.files() else {}
    return [
        CropCard(name, likeness.get(name), [images[number].tobytes() for number in sorted(images, key=int)])
        for name, images in sorted(crops.items())
    ]


def _rule_card(
    rule: RuleSummary, arm: ArmResults, outputs: Sequence[str], likeness: dict[str, str]
) -> RuleCard:
    task, seed = rule.task, arm.seeds[0]
    scores = {"accuracy": seed.accuracy_matrix[-1], "fidelity": seed.rule_fidelities}
    if arm.kind != "binary":  # Accuracies are then by experience, and rules by class.
        scores = {}
    figures = [
        f"{word} {by_task[task]:.2f}"
        for word, by_task in scores.items()
        if by_task and by_task[task] is not None
    ]
    detail = ", ".join([rule.verdict, *figures] if rule.verdict else figures)

    def annotated(text: str) -> str:
        return re.sub(
            r"\w+_\d+",
            lambda match: f"{match[0]} [{likeness[match[0]]}]" if match[0] in likeness else match[0],
            text,
        )

    rivals = [
        annotated(
            f"About as good: {rival.english} It says {'yes' if rival.accepts else 'no'} to {rival.scene}."
        )
        for rival in rule.rivals or ()
    ]
    true = arm.true_rules[task] if arm.true_rules else None
    return RuleCard(
        f"{task + 1}. {outputs[task]}", detail, annotated(rule.english), rule.prolog, true, rivals
    )
