"""What `orchestrator evaluate` prints."""

from collections.abc import Sequence

from scipy.stats import binomtest

from datagen.files.names import counted
from orchestrator.model.evaluating import GroupScore
from trainables.training.scenarios import SCENARIOS


def evaluation_in_words(scores: Sequence[GroupScore], kind: str, split: str) -> str:
    scenario, known = SCENARIOS[kind], [each for each in scores if each.age != "unknown"]
    width = max(len(each.title) for each in scores)
    lines = [_of_one(each, width) for each in known]
    parts = {
        f"old {scenario.groups}": [each for each in known if each.age == "old"],
        f"new {scenario.groups}, of the last {scenario.step}": [each for each in known if each.age == "new"],
        "all": known,
    }
    lines += ["", *(f"{name}: {_of_several(own)}" for name, own in parts.items() if own)]
    unknown = [each.title for each in scores if each.age == "unknown"]
    lines += counted(f"Not scored, as the model does not know these {scenario.groups}", unknown)
    if split == "all":
        lines.append("Every image was scored. If the model learned from this folder, add --split test.")
    return "\n".join(lines)


def _of_one(score: GroupScore, width: int) -> str:
    mistake = f", most often taken for {score.commonest_mistake}" if score.commonest_mistake else ""
    share = f"{score.right / score.images:.3f}"
    return f"{score.title:<{width}}  {score.age}  {share}  {score.right:,} of {score.images:,}{mistake}"


def _of_several(scores: Sequence[GroupScore]) -> str:
    right, images = sum(each.right for each in scores), sum(each.images for each in scores)
    low, high = binomtest(right, images).proportion_ci(method="wilson")
    return f"{right / images:.3f}, {right:,} of {images:,} images (95% interval {low:.2f} to {high:.2f})"
