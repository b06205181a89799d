"""A KANDY curriculum as a data source. A group is a task."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from random import Random

from datagen.common.errors import UserError
from datagen.common.keys import derive_seed
from datagen.kandy.config import Config, read_config
from datagen.kandy.curriculum import MAX_SAMPLES, Task, find_curriculum, read_curriculum
from datagen.kandy.drawing import draw_png
from datagen.kandy.fingerprint import fingerprint
from datagen.kandy.rules import Rule
from datagen.kandy.sampling import draw_task, probe_task, quotas
from datagen.kandy.scene import Scene, to_plain
from datagen.kandy.truth import Truth
from datagen.prolog import engine as prolog
from datagen.protocol.census import flaws_in
from datagen.protocol.source import SPLITS, Census, Description, Group, Sample

GENERATOR_VERSION = 1
"""Raise this with any change of code that changes a sample."""
_FRESH_A_TASK, _FRESH_IN_ALL = 20, 1000


@dataclass(frozen=True)
class _Plan:
    tasks: list[Task]
    config: Config
    lines: bool
    warnings: list[str]


@dataclass(eq=False)
class KandySource:
    """Generates the tasks of a curriculum.

    The files are read on first use and then travel with the pickled source, so workers draw what `describe`
    saw and need no access to them.
    """

    curriculum: str
    """`kandy1`, `kandy2` or the path of a curriculum file."""
    _: KW_ONLY
    seed: int = 0
    """With the files and sizes, it decides every byte."""
    config: str | None = None
    """The path of a config file."""
    tasks: int | None = None
    """Keep only this many tasks from the start."""
    train_size: int | None = None
    """Samples in every task's training split, in place of the file's. Likewise the other two."""
    val_size: int | None = None
    test_size: int | None = None

    def __post_init__(self) -> None:
        self.path = find_curriculum(str(self.curriculum))
        self.config_path = None if self.config is None else Path(self.config).expanduser().absolute()
        self.sizes = {split: size for split in SPLITS if (size := getattr(self, f"{split}_size")) is not None}
        for split, size in self.sizes.items():
            if not 0 <= size <= MAX_SAMPLES:
                raise UserError(f"{split}_size is {size}. Choose from 0 to {MAX_SAMPLES:,}.")

    @cached_property
    def _plan(self) -> _Plan:
        config, warnings = read_config(self.config_path) if self.config_path else (Config(), [])
        tasks = read_curriculum(self.path, config)
        kept = [replace(task, sizes=task.sizes | self.sizes) for task in tasks[: self.tasks]]
        return _Plan(kept, config, any(task.line_concepts for task in tasks), warnings)

    @cached_property
    def truth(self) -> Truth:
        return Truth(self._plan.config, self._plan.lines)

    @property
    def draws_squares(self) -> bool:
        width, height = self._plan.config.canvas_size
        return width == height

    def describe(self) -> Description:
        """Reads and checks the files. Only `concept_predicates` need Prolog for that."""
        plan, names = self._plan, [task.name for task in self._plan.tasks]
        counts = [
            {split: [quotas(t.sizes, y)[split] for y in (0, 1)] for split in SPLITS} for t in plan.tasks
        ]
        width, height = plan.config.canvas_size
        return Description(
            kind="binary",
            fingerprint=fingerprint(GENERATOR_VERSION, self.seed, plan.tasks, plan.config, plan.lines),
            groups=names,
            images=sum(sum(task.sizes.values()) for task in plan.tasks),
            concepts=self.truth.names,
            image_bytes=500 + width * height // 50,
            notes=list(plan.warnings),
            is_square=width == height,
            census=Census(counts, flaws_in("binary", names, counts)),
        )

    def check(self) -> None:
        """Raises `UserError` for a missing SWI-Prolog, or a rule that is unsafe, broken or never met."""
        plan = self._plan
        self._start_prolog(plan.tasks)
        for index, task in enumerate(plan.tasks):
            with self._blame(index):
                self.truth.of(probe_task(task, plan.config, self._seed(index)))

    def read_group(self, index: int) -> Group:
        """The samples of one task: train, then val, then test. After the last task come the fresh scenes."""
        plan = self._plan
        if index == len(plan.tasks):
            return self._fresh_scenes()
        task, config, seed = plan.tasks[index], plan.config, self._seed(index)
        self._start_prolog([task])
        draw = _painter(task)
        samples = []
        with self._blame(index):
            splits, notes = draw_task(task, config, seed)
            for split, scenes in splits.items():
                noise, supervision = (Random(derive_seed(seed, use, split)) for use in ("noise", "labels"))
                concepts = self.truth.of([scene for scene, _ in scenes])
                for position, (scene, label) in enumerate(scenes):
                    progress = position / max(len(scenes) - 1, 1)
                    chance = task.gamma ** (1 - progress) * task.beta**progress
                    image, supervised = draw(scene, config, noise), supervision.random() < chance
                    symbol = json.dumps(to_plain(scene))
                    samples.append(Sample(split, image, label, supervised, symbol, concepts[position]))
        return Group(samples, [f"Task {index} ({task.name}): {note}" for note in notes])

    def rules(self) -> list[str | None]:
        """Each task's true rule."""
        return [task.positive_rule for task in self._plan.tasks]

    def _fresh_scenes(self) -> Group:
        """New scenes from every task's templates. In place of concepts, each has the verdict of each task's rule.

        A task whose rule is missing, or fails on another's scenes, refuses them all.
        """
        plan, scenes, images, notes = self._plan, [], [], []
        self._start_prolog(plan.tasks)
        for index, task in enumerate(plan.tasks):
            size = min(
                _FRESH_A_TASK, _FRESH_IN_ALL // len(plan.tasks), task.sizes["val"] + task.sizes["test"]
            )
            seed = derive_seed(self._seed(index), "fresh")
            few = replace(task, sizes={"train": 0, "val": max(2, size), "test": 0})
            draw = _painter(task)
            with self._blame(index):
                drawn, noise = (
                    [scene for scene, _ in draw_task(few, plan.config, seed)[0]["val"]],
                    Random(seed),
                )
                images += [draw(scene, plan.config, noise) for scene in drawn]
            scenes += drawn
        verdicts = []
        for index, rule in enumerate(self.rules()):
            try:
                verdicts.append(Rule(rule, plan.config).holds(scenes) if rule else [False] * len(scenes))
            except UserError as error:
                verdicts.append([False] * len(scenes))
                notes.append(f"Task {index} has no rule fidelity. On other tasks' scenes, {error}")
        rows = zip(scenes, images, zip(*verdicts, strict=True), strict=True)
        return Group(
            [Sample("val", image, 0, True, json.dumps(to_plain(s)), truths) for s, image, truths in rows],
            notes,
        )

    def _seed(self, index: int) -> int:
        return derive_seed(self.seed + self._plan.config.seed, "kandy", index)

    @staticmethod
    def _start_prolog(tasks: list[Task]) -> None:
        """A missing Prolog is no task's fault, so it is reported first and without a task's name."""
        if any(task.positive_rule for task in tasks):
            prolog.start()

    @contextmanager
    def _blame(self, index: int) -> Iterator[None]:
        task = self._plan.tasks[index]
        try:
            yield
        except UserError as error:
            raise UserError(f"Task {index + 1} {task.name!r}: {task.where}: {error}") from None


def _painter(task: Task) -> Callable[[Scene, Config, Random], bytes]:
    return partial(
        draw_png, noisy_color=task.noisy_color, noisy_size=task.noisy_size, rot_noise=task.rot_noise
    )
