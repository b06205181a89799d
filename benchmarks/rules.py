"""The rule search alone, on random scenes of symbols: its cost, and how often random labels get a rule.

python -m benchmarks.rules
"""

import resource
import time

import numpy as np

from trainables.rules.grammar.construct import Language
from trainables.rules.grammar.measures import MEASURES
from trainables.rules.learning import Examples, Learning
from trainables.rules.scenes import Scenes
from trainables.rules.search.find_rule import Effort

_SIZES = (6, 3, 2)
_LANGUAGE = Language(tuple(tuple(range(size)) for size in _SIZES), tuple(MEASURES))
_LEARNING = Learning(_LANGUAGE, {}, Effort(1, 16, 8), 0.2, lambda scenes: [""] * len(scenes))
_RANDOM_TASKS = 200


def random_task(scenes: int, objects: int, rng: np.random.Generator) -> Examples:
    """Its labels are random, which is the slowest case: no step of the search can be left out."""
    shape = objects, scenes
    x, y = rng.integers(0, 1000, (2, *shape))
    half, slots = rng.integers(10, 60, shape), np.broadcast_to(np.arange(objects)[:, None], shape)
    tables = {"box": np.stack([x - half, y - half, x + half, y + half]), "area": 4 * half**2}
    tables["frame"] = np.full((2, scenes), 1000)
    concepts = np.stack([rng.integers(size, size=shape) for size in _SIZES])
    drawn = Scenes(
        np.ones(shape, bool), slots, x, y, x // 334, concepts, np.arange(scenes), tables
    ).in_order()
    return Examples(drawn, rng.permutation(scenes) < scenes // 2)


def main() -> None:
    rng = np.random.default_rng(0)
    rules = [_LEARNING.rule_for(0, random_task(16, 4, rng), None) for _ in range(_RANDOM_TASKS)]
    probability = np.mean([1 / (1 + np.exp(-rule.odds[1])) for rule in rules])
    supported, shown = sum(rule.fits for rule in rules), sum(rule.beats_chance for rule in rules)
    print(
        f"Of {_RANDOM_TASKS} random tasks of 16 scenes, {supported} get a well supported rule, and {shown} show "
        f"any rule. Mean probability: {probability:.2f}"
    )
    for scenes, objects in ((120, 6), (120, 48), (61, 256)):
        task, started = random_task(scenes, objects, rng), time.process_time()
        _LEARNING.rule_for(0, task, None)
        seconds = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{scenes} scenes of {objects} objects: {seconds:.1f} CPU s, {peak:.2f} GB at the peak",
            flush=True,
        )


if __name__ == "__main__":
    main()
