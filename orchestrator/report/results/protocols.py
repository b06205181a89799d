"""Which arms faced the same problem: the same data, in the same stream. Each such group gets its own columns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from orchestrator.report.results.study import Study
from orchestrator.run_folder.results_json import ArmResults


@dataclass(frozen=True)
class Group:
    title: str
    rows: dict[str, str]
    """For each of its arms, what that method is called in any group."""


def protocol_of(arm: ArmResults) -> str:
    return repr((arm.evaluated_on, arm.data, arm.tasks, arm.shots, arm.folds, arm.blurry, arm.one_pass))


def by_protocol(study: Study, names: Iterable[str]) -> list[Group]:
    """Of the arms that have results. A title is the group's run, and what tells it from others there."""
    groups: dict[str, list[str]] = {}
    for name in names:
        if study.arms[name].seeds:
            groups.setdefault(protocol_of(study.arms[name]), []).append(name)
    firsts = [members[0] for members in groups.values()]
    titles = [_title(study, name, firsts) for name in firsts]
    counts, found = Counter[str](), []
    for title, members in zip(titles, groups.values(), strict=True):
        counts[title] += 1
        numbered = f"{title} ({counts[title]})" if titles.count(title) > 1 else title
        found.append(Group(numbered, {name: _row(study, name) for name in members}))
    return found


def _title(study: Study, name: str, firsts: list[str]) -> str:
    run = study.origins[name]
    neighbours = [_traits(study.arms[other]) for other in firsts if study.origins[other] == run]
    telling = [trait for trait in _traits(study.arms[name]) if any(trait not in each for each in neighbours)]
    return ", ".join([run, *telling])


def _traits(arm: ArmResults) -> list[str]:
    traits = {
        f"{len(arm.tasks)} {'tasks' if arm.kind == 'binary' else 'experiences'}": True,
        f"{arm.shots} shots": arm.shots,
        f"{arm.folds} folds": arm.folds,
        f"{arm.blurry or 0:.0%} blurry": arm.blurry,
        f"one pass in steps of {arm.one_pass}": arm.one_pass,
        "validation": arm.evaluated_on == "val",
    }
    return [trait for trait, applies in traits.items() if applies]


def _row(study: Study, name: str) -> str:
    """The arm's name without its run, and without the varied keys of `data`, which make the groups."""
    arm = study.arms[name]
    prefix = f"{study.origins[name]}/" if len(set(study.origins.values())) > 1 else ""
    if arm.varied:
        kept = {key: value for key, value in arm.varied.values.items() if not key.startswith("data.")}
        name = arm.varied.model_copy(update={"values": kept}).name
    return name.removeprefix(prefix)
