"""Draws a task's scenes by rejection, and deals them into balanced splits that share none."""

import time
from collections.abc import Hashable
from random import Random

from datagen.common.errors import UserError
from datagen.common.keys import derive_seed
from datagen.kandy.config import Config
from datagen.kandy.curriculum import Task
from datagen.kandy.expand import Expander
from datagen.kandy.layout import appearance
from datagen.kandy.rules import Rule
from datagen.kandy.scene import Scene
from datagen.protocol.source import SPLITS, Split

BATCH = 64
"""Scenes in one request to Prolog."""
PATIENCE_STEPS = 400_000
"""Expansion steps without a new scene, after which a set counts as used up: about 15,000 small scenes."""
FIRST_SCENE_SECONDS = 8.0
"""The clock only ever ends a search with an error, so it never changes the data."""

_CLASS_NAMES = ("negative", "positive")
Splits = dict[Split, list[tuple[Scene, int]]]


def draw_task(task: Task, config: Config, seed: int) -> tuple[Splits, list[str]]:
    """Each split's labelled scenes, and notes. A class with too few distinct ones repeats them in each split."""
    rng = Random(derive_seed(seed, "splits"))
    splits: Splits = {split: [] for split in SPLITS}
    notes = []
    taken: set[Hashable] = set()
    for label in (1, 0):
        quota = quotas(task.sizes, label)
        wanted = sum(quota.values())
        pool = _distinct_scenes(task, label, wanted, config, seed, taken)
        # Templates with few scenes run out early in the pool, which would set the splits apart.
        rng.shuffle(pool)
        if len(pool) < wanted:
            how = (
                "redrawn with fresh noise"
                if task.noisy_color or task.noisy_size or task.rot_noise
                else "repeated"
            )
            notes.append(
                f"{len(pool)} distinct {_CLASS_NAMES[label]} scenes for {wanted} samples "
                f"were split first, then {how} inside each split."
            )
        for split, share in _shares(len(pool), quota).items():
            dealt, pool = pool[:share], pool[share:]
            splits[split] += [(dealt[index % share], label) for index in range(quota[split])]
    for scenes in splits.values():
        rng.shuffle(scenes)
    return splits, notes


def probe_task(task: Task, config: Config, seed: int) -> list[Scene]:
    """Draws just enough to raise the errors of a rule or set that cannot fill the splits."""
    taken: set[Hashable] = set()
    found = (
        _distinct_scenes(task, label, _fewest_scenes(task, label), config, seed, taken) for label in (1, 0)
    )
    return [scene for scenes in found for scene in scenes]


def quotas(sizes: dict[Split, int], label: int) -> dict[Split, int]:
    """Half of each split. The spare sample of an odd split goes to the two classes in turn."""
    odd = [split for split in SPLITS if sizes[split] % 2]
    return {split: sizes[split] // 2 + (split in odd[1 - label :: 2]) for split in SPLITS}


def _fewest_scenes(task: Task, label: int) -> int:
    return sum(quota > 0 for quota in quotas(task.sizes, label).values())


def _shares(scenes: int, quotas: dict[Split, int]) -> dict[Split, int]:
    """Divides distinct scenes in proportion to the quotas. Each split that needs any gets one."""
    shares = {split: 1 for split in SPLITS if quotas[split]}
    for _ in range(scenes - len(shares)):
        shares[min(shares, key=lambda split: shares[split] / quotas[split])] += 1
    return shares


class _Drawer:
    """Draws scenes from one set of a task's templates, and keeps those that have the set's label."""

    def __init__(self, task: Task, label: int, config: Config, rng: Random) -> None:
        self._label, self._rng, self._expander = label, rng, Expander(config, rng)
        self._templates = task.positive_set if label else task.negative_set
        self._rule = Rule(task.positive_rule, config) if task.positive_rule else None
        self._verdicts: dict[Scene, bool] = {}
        self.draws = 0
        self.idle_steps = 0
        """The work since the caller last took a new scene."""

    def batch(self) -> list[Scene]:
        scenes: list[Scene] = []
        while len(scenes) < BATCH and self.idle_steps < PATIENCE_STEPS:
            scenes.append(self._expander.expand(self._rng.choice(self._templates)))
            self.idle_steps += self._expander.steps
        self.draws += len(scenes)
        if self._rule is None:
            return scenes
        if fresh := [scene for scene in dict.fromkeys(scenes) if scene not in self._verdicts]:
            self._verdicts.update(zip(fresh, self._rule.holds(fresh), strict=True))
        return [scene for scene in scenes if self._verdicts[scene] == self._label]


def _distinct_scenes(
    task: Task, label: int, wanted: int, config: Config, seed: int, taken: set[Hashable]
) -> list[Scene]:
    """Up to `wanted` scenes of one class that look unlike each other and all of `taken`, which grows."""
    rng = Random(derive_seed(seed, "scenes", label))
    drawer = _Drawer(task, label, config, rng)
    found: list[Scene] = []
    seen: set[Scene] = set()
    repeats, start = 0, time.monotonic()
    # Among n equally likely scenes, 20n repeats in a row miss one with a chance of e^-20.
    while len(found) < wanted and drawer.idle_steps < PATIENCE_STEPS and repeats < 200 + 20 * len(found):
        if not found and drawer.draws and time.monotonic() - start > FIRST_SCENE_SECONDS:
            break
        for scene in drawer.batch():
            if len(found) == wanted:
                break
            if scene in seen or (look := appearance(scene, config, rng)) in taken:
                repeats += 1
            else:
                taken.add(look)
                found.append(scene)
                drawer.idle_steps = repeats = 0
            seen.add(scene)
    _check_enough(task, label, len(found), drawer.draws, any_fitted=bool(seen))
    return found


def _check_enough(task: Task, label: int, found: int, draws: int, any_fitted: bool) -> None:
    if found >= (fewest := _fewest_scenes(task, label)):
        return
    name = f"{_CLASS_NAMES[label]}_set"
    if not any_fitted:
        verb = "satisfies" if label else "fails"
        raise UserError(f"none of {draws:,} scenes from {name} {verb} the rule. Make the two agree.")
    raise UserError(
        f"{name} gives {found} distinct scene(s) of its own, and {fewest} splits need one each. "
        "Leave an attribute open with `~`, or put the template under `quadrant_or_center`."
    )
