"""An experiment's arms, with every value checked against the schema and against the method."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ValidationError

from datagen.common.errors import UserError, suggest
from datagen.common.plugins import installed
from datagen.common.records import Config
from datagen.features.backbones.spec import FEATURES, PIXELS
from datagen.manifest.arrays import SUFFIXES as ARRAY_SUFFIXES
from orchestrator.experiment.ablations import with_ablations
from orchestrator.experiment.dotted import flatten, leaves, nest
from orchestrator.experiment.files import Setting, find_experiment, overruled, read_lineage
from orchestrator.experiment.layers import Draft, apply, apply_smoke, drafts_of, repeats
from orchestrator.experiment.schema import Arm, Range
from orchestrator.experiment.space import Axis, Choices, Interval, Space
from orchestrator.experiment.validating import validated
from orchestrator.run_folder.run_json import Varied
from trainables.method import Method, Needs


@dataclass(frozen=True)
class CheckedArm:
    name: str
    spec: Arm
    method: type[Method]
    defaults: Config
    """Every key of the method, flat, with the arm's fixed values."""
    space: Space
    needs: Needs
    varied: Varied | None
    winner: str | None = None
    """The arm that its `from` names. That one's search then chooses the values of the keys in `space`."""
    settings: Config = field(default_factory=dict)
    """What was written for it in any layer, by dotted key."""

    @property
    def sampler(self) -> str:
        return self.spec.search.sampler or ("grid" if self.space.is_grid else "tpe")

    @property
    def trains_by_gradient(self) -> bool:
        """Whether its method does, or its backbone is tuned before the method starts."""
        config = self.method.Config.model_validate(nest(self.defaults))
        return bool(self.spec.backbone.tune_tasks) or self.method.trains_by_gradient(config)

    def problem_with(self, config: Mapping[str, Any]) -> str | None:
        """Why the method refuses a combination of values that are each fine alone."""
        try:
            self.method.Config.model_validate(nest(config))
        except ValidationError as error:
            return error.errors()[0]["msg"].removeprefix("Value error, ")
        return None


@dataclass(frozen=True)
class Experiment:
    name: str
    description: str
    arms: list[CheckedArm]


def load_experiment(
    name: str | Mapping[str, Any],
    *,
    smoke: bool = False,
    overrides: Sequence[Setting] = (),
    only: Sequence[str] = (),
) -> Experiment:
    """A built-in experiment or a YAML file or its content, with the arms in `only` or with all."""
    files = read_lineage(find_experiment(name) if isinstance(name, str) else name)
    file, drafts = files[-1], drafts_of(files)
    if smoke:
        apply_smoke(files, drafts)
    apply(overrides, drafts)
    for draft in drafts.values():
        draft.note_paper(overrides)
    for sentence in overruled(overrides):
        print(sentence, file=sys.stderr)
    arms = _chosen(file.path.stem, with_ablations(drafts), only)
    if not arms:
        raise UserError(f"{file.path}: every arm has `skip: true`. Name one with --arm.")
    return Experiment(file.path.stem, file.description, arms)


def _chosen(experiment: str, drafts: dict[str, Draft], only: Sequence[str]) -> list[CheckedArm]:
    """With each varied arm replaced by its repeats. `only` may name a repeat, or the arm for them all.

    An arm with `from` brings that arm along.
    """
    repeated = {repeat.name: (name, repeat) for name, draft in drafts.items() for repeat in repeats(draft)}
    _check_known(experiment, only, {**drafts, **repeated})
    named = [draft for name, (family, draft) in repeated.items() if not only or {name, family} & set(only)]
    chosen = {arm.name: arm for arm in map(check, named) if only or not arm.spec.skip}
    for ablation, winner in [(each, each.winner) for each in chosen.values() if each.winner]:
        chosen[winner] = chosen.get(winner) or check(repeated[winner][1])
        _check_seeds(ablation, chosen[winner])
    return [chosen[name] for name in repeated if name in chosen]


def _check_known(experiment: str, names: Sequence[str], known: Mapping[str, object]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{experiment} has no arm {name!r}. {suggest(name, known)}")


def _check_seeds(ablation: CheckedArm, winner: CheckedArm) -> None:
    if ablation.spec.seeds > winner.spec.seeds:
        raise UserError(
            f"The arm {ablation.name} has {ablation.spec.seeds} seeds, and {winner.name} chooses for only "
            f"{winner.spec.seeds}. Give that one as many."
        )


def check(draft: Draft) -> CheckedArm:
    written = {key: setting.value for key, setting in draft.settings.items()}
    values = dict(written)
    fixed, axes = _take_section(values, "fixed."), _take_section(values, "space.")
    if values.get("teacher.name", "") is None:  # An arm does without the teacher that the others have.
        _take_section(values, "teacher.")
    spec = validated(Arm, _with_backbone(values), partial(_origin, draft, ""))
    method = draft.method()
    config = validated(method.Config, fixed, partial(_origin, draft, "fixed."))
    defaults, needs = flatten(config.model_dump(mode="json")), method.needs(config)

    def checked(key: str, value: Any) -> Any:
        where = _origin(draft, "space.", key)
        tried = validated(method.Config, {**fixed, key: value}, lambda _: where)
        if method.needs(tried) != needs:
            raise UserError(f"{where}: `{key}` changes the method's inputs. Make an arm for each value.")
        return flatten(tried.model_dump(mode="json"))[key]

    space = Space(
        {key: _axis(draft, key, given, partial(checked, key)) for key, given in sorted(axes.items())}
    )
    if spec.search.sampler == "grid" and not space.is_grid:
        where = _origin(draft, "", "search.sampler")
        raise UserError(f"{where}: a grid takes lists of choices. For a range, use `tpe`.")
    spec = spec.model_copy(update={"fixed": fixed, "space": axes})
    now, then = draft.protocol(), draft.published
    if changed := [f"`{key}`" for key in {**now, **then} if now.get(key) != then.get(key)]:
        spec = spec.without_paper(f"it is for another {', '.join(changed)}")
    return CheckedArm(
        draft.name, spec, method, defaults, space, needs, draft.repeat_of, draft.winner, written
    )


def _origin(draft: Draft, section: str, key: str) -> str:
    """Where the last setting at or within `key` was written."""
    prefix = f"{section}{key}." if key else section
    near = (s.origin for k, s in reversed(draft.settings.items()) if f"{k}.".startswith(prefix))
    return f"{next(near, draft.origin)} (arm {draft.name})"


def _take_section(values: Config, prefix: str) -> Config:
    """Remove the keys under `prefix` from `values`, and return them without it."""
    return {key.removeprefix(prefix): values.pop(key) for key in list(values) if key.startswith(prefix)}


def _with_backbone(values: Config) -> Config:
    """An installed backbone's short name is looked up. An arm on objects needs a backbone only for their crops.

    One on a file of arrays needs none if those are features, which planning finds out.
    """
    if any(key.startswith("objects.") for key in values) and not values.get("objects.crops"):
        others = {key: value for key, value in values.items() if not key.startswith("backbone.")}
        return {**others, "backbone.name": PIXELS}
    if "backbone.name" not in values and str(values.get("data.path")).lower().endswith(ARRAY_SUFFIXES):
        return {**values, "backbone.name": FEATURES}
    if isinstance(name := values.get("backbone.name"), str) and "/" not in name:
        return {**values, "backbone.name": installed("backbone").get(name, name)}
    return values


def _axis(draft: Draft, key: str, given: Any, checked: Callable[[Any], Any]) -> Axis:
    """A range or a list of choices. `checked` gives a value as the method reads it, or refuses it."""
    where = _origin(draft, "space.", key)
    if isinstance(given, dict):
        bounds = validated(Range, given, lambda _: f"{where}, in the range of `{key}`")
        types = _types(leaves(draft.method().Config)[key].annotation)
        if not types & {int, float}:
            raise UserError(f"{where}: `{key}` is no number, so it has no range. Give a list of choices.")
        return Interval(checked(bounds.low), checked(bounds.high), bounds.log, whole=float not in types)
    if not isinstance(given, list) or not given:
        raise UserError(f"{where}: give `{key}` a list of choices, or a range with `low` and `high`.")
    choices = [checked(value) for value in given]
    return Choices(tuple(value for i, value in enumerate(choices) if value not in choices[:i]))


def _types(annotation: Any) -> set[Any]:
    """The types in a union, without their constraints."""
    if get_origin(annotation) is Annotated:
        return _types(get_args(annotation)[0])
    is_union = get_origin(annotation) in (Union, UnionType)
    return set().union(*map(_types, get_args(annotation))) if is_union else {annotation}
