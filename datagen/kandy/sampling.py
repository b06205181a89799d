"""Draws a task's scenes by rejection, and deals them into balanced splits that share none."""

import time
from collections.abc import Hashable
from random import Random

from datagen.errors import UserError
from datagen.kandy.config import Config
from datagen.kandy.curriculum import Task
from datagen.kandy.expand import Expander
from datagen.kandy.layout import appearance
from datagen.kandy.rules import Rule
from datagen.kandy.scene import Scene
from datagen.keys import derive_seed
from datagen.source import SPLITS, Split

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
            own, pool = pool[:share], pool[share:]
            splits[split] += [(own[index % share], label) for index in range(quota[split])]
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


def _distinct_scenes(
    task: Task, label: int, wanted: int, config: Config, seed: int, taken: set[Hashable]
) -> list[Scene]:
    """Up to `wanted` scenes of one class that look unlike each other and all of `taken`, which grows."""
    rng = Random(derive_seed(seed, "scenes", label))
    expander = Expander(config, rng)
    templates = task.positive_set if label else task.negative_set
    rule = Rule(task.positive_rule, config) if task.positive_rule else None
    verdicts: dict[Scene, bool] = {}
    found: list[Scene] = []
    kept: set[Scene] = set()
    draws = idle_steps = repeats = 0
    start = time.monotonic()
    # Among n equally likely scenes, 20n repeats in a row miss one with a chance of e^-20.
    while len(found) < wanted and idle_steps < PATIENCE_STEPS and repeats < 200 + 20 * len(found):
        if not found and draws and time.monotonic() - start > FIRST_SCENE_SECONDS:
            break
        batch: list[Scene] = []
        while len(batch) < BATCH and idle_steps < PATIENCE_STEPS:
            batch.append(expander.expand(rng.choice(templates)))
            idle_steps += expander.steps
        draws += len(batch)
        if rule and (fresh := [scene for scene in dict.fromkeys(batch) if scene not in verdicts]):
            verdicts.update(zip(fresh, rule.holds(fresh), strict=True))
        for scene in batch:
            if len(found) == wanted or (rule and verdicts[scene] != label):
                continue
            if scene in kept or (look := appearance(scene, config, rng)) in taken:
                repeats += 1
            else:
                taken.add(look)
                found.append(scene)
                idle_steps = repeats = 0
            kept.add(scene)
    if len(found) < (fewest := _fewest_scenes(task, label)):
        name = f"{_CLASS_NAMES[label]}_set"
        if not kept:
            verb = "satisfies" if label else "fails"
            raise UserError(f"none of {draws:,} scenes from {name} {verb} the rule. Make the two agree.")
        raise UserError(
            f"{name} gives {len(found)} distinct scene(s) of its own, and {fewest} splits need one each. "
            "Leave an attribute open with `~`, or put the template under `quadrant_or_center`."
        )
    return found
