"""What `orchestrator evaluate` prints."""

from collections.abc import Sequence

from scipy.stats import binomtest

from datagen.files.names import counted
from orchestrator.model.evaluating import Evaluation, GroupScore
from orchestrator.model.scorer import Use
from trainables.training.scenarios import SCENARIOS

_APART: dict[Use, str] = {
    "train": "it was trained on them",
    "val": "they were its validation images",
    "related": "each is a copy of an image that it learned from, or of the same group",
}


def evaluation_in_words(evaluation: Evaluation, kind: str) -> str:
    scenario, scores = SCENARIOS[kind], evaluation.groups
    width = max((len(each.title) for each in scores), default=0)
    lines = [_of_one(each, width) for each in scores] or ["There is no image that is new to the model."]
    parts = {
        f"old {scenario.groups}": [each for each in scores if each.age == "old"],
        f"new {scenario.groups}, of the last {scenario.step}": [each for each in scores if each.age == "new"],
        "all": scores,
    }
    lines += ["", *(f"{name}: {_of_several(part)}" for name, part in parts.items() if part)]
    for use, reason in _APART.items():
        if hits := [answer.is_right for answer in evaluation.apart if answer.use == use]:
            share = f"{sum(hits) / len(hits):.3f}, {sum(hits):,} of {len(hits):,} images"
            lines.append(f"Scored apart, as {reason}: {share}")
    lines += counted(f"Not scored, as the model does not know these {scenario.groups}", evaluation.unknown)
    if evaluation.unrecorded:
        lines.append(
            "This model has no digests, so it cannot tell its training images. If it learned from this "
            "folder, add --split test."
        )
    return "\n".join(lines)


def _of_one(score: GroupScore, width: int) -> str:
    mistake = f", most often taken for {score.commonest_mistake}" if score.commonest_mistake else ""
    share = f"{score.right / score.images:.3f}"
    return f"{score.title:<{width}}  {score.age}  {share}  {score.right:,} of {score.images:,}{mistake}"


def _of_several(scores: Sequence[GroupScore]) -> str:
    right, images = sum(each.right for each in scores), sum(each.images for each in scores)
    low, high = binomtest(right, images).proportion_ci(method="wilson")
    return f"{right / images:.3f}, {right:,} of {images:,} images (95% interval {low:.2f} to {high:.2f})"
