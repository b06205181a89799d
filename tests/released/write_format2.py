"""Writes `format2.tar.xz`: runs, models and a cache as release f3a6372 stored them, and their answers.

It only works with that release on PYTHONPATH: `python write_format2.py FOLDER`.
"""

import json
import os
import shutil
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from answers import QUESTIONS
from archives import pack

from datagen.kandy.curriculum import BUILT_IN
from datagen.kandy.source import KandySource
from orchestrator import load_model, run_sweep
from tests.photo_experiment import CLASSES, write_photos
from tests.scenes import picture
from tests.tiny_text_models import tiny_clip_with_text

# Models are named without a slash, so that no absolute path gets into a key.
KANDY = """
data: {source: kandy, curriculum: curriculum.yml, tasks: 2, train_size: 24, val_size: 4, test_size: 4}
objects: {finder: plain, most: 12}
precision: float32
search: {tasks: 1}
arms:
  rules: {method: objects-rules, seeds: 1}
  stacked:
    method: cem
    stack: 2
    seeds: 2
    fixed: {concepts: 3, embedding: 2, epochs: 3, batch_size: 8, standardise: true, buffer: {size: 8, batch: 4}}
"""
PHOTOS = """
data: {source: folder, path: photos, experiences: 2, val_size: 2}
concepts: {file: concepts.json}
backbone: {name: clip, aligned: true, tokens: 2}
text: clip
precision: float32
search: {tasks: 1}
seeds: 1
fixed: {epochs: 3, batch_size: 8, lr: 0.01}
arms:
  grounded: {method: grounded}
  mc2: {method: mc2, attention: linear, width: 8, heads: 2, layers: 1, buffer.per_class: 2}
  tuned: {method: er, buffer.size: 8, backbone.tune: 1}
"""
FIRST, ROUND, SMALL = ["has", 0, 0], ["has", 1, 0], ["has", 2, 0]
TERMS = [
    ["count", 2, 3],
    ["count", 4, None],
    ["odd"],
    ["or", *(["layout", name] for name in ("horizontal", "rising"))],
    ["or", *(["layout", name] for name in ("vertical", "falling"))],
    ["layout", "diagonal"],
    ["some", ["and", FIRST, ["not", ROUND]]],
    ["every", SMALL],
    ["at_least", 2, ROUND],
    ["at", 1, ROUND],
    ["at", -1, SMALL],
    ["alike", 0],
    ["varied", 1],
    ["mirrored", [0, 1], "and"],
    ["mirrored", [0, 1], "or"],
    ["and", ["task", 0], ["not", ["task", 2]]],
    ["some_pair", ["and", ["above"], ["first", ROUND]]],
    ["some_pair", ["and", ["beside"], ["second", SMALL]]],
    ["some_pair", ["and", ["near", 250], ["not", ["same", 0]]]],
    ["each_paired", ["same", 2]],
    ["two_pairs", ["same", 1], ["same", 2]],
    ["some_group", ["count", 1, 1]],
    ["every_group", ["some", ROUND]],
    ["groups_share", 1],
    ["and"],
    ["or"],
]
"""Every kind of term that `terms.json` can hold, in place of the rules of KANDY-2's 26 tasks."""


def sweep(experiment, **options):
    return run_sweep(experiment, **{"cache": "cache", "in_process": True, "until": "final", **options})


def write_photo_models():
    tiny_clip_with_text(Path("clip"))
    write_photos(Path("photos"), per_class=8)
    write_photos(Path("probes"), per_class=1)
    Path("new").mkdir()
    for name in ("night", "sea"):
        shutil.move(f"photos/{name}", "new")
    Path("concepts.json").write_text(json.dumps({name: own for name, (_, own) in CLASSES.items()}))
    Path("photos.yaml").write_text(PHOTOS)
    sweep("photos.yaml")
    load_model("runs/photos", "grounded").learn("new", "concepts.json", out="taught", all_images=True)


def write_stopped_run():
    Path("kandy.yaml").write_text(KANDY)
    sweep("kandy.yaml", arms=["rules"])
    sweep("kandy.yaml", until="search")
    shutil.copytree("runs/kandy", "whole")
    Path("kandy-when-finished.json").write_text(json.dumps(sweep("kandy.yaml", out="whole").results))
    shutil.rmtree("whole")
    entry = import_module("trainables.jobs.entry")
    run_stack = entry.run_stack

    def stop(status):
        if status["label"].endswith("seed-1"):
            raise KeyboardInterrupt

    with patch.object(entry, "run_stack", lambda jobs, resources, *_: run_stack(jobs, resources, stop)):
        try:
            sweep("kandy.yaml")
        except KeyboardInterrupt:
            print("Both seeds of the stack are stopped after their first task.")


def write_rule_models():
    model = load_model("runs/kandy", "rules")
    model.name_concept("colour_0", "first colour")
    model.name_concept("shape_1", "pointed")
    model.add_rule("mine", "valid(S) :- some(S, [pointed]), \\+ every(S, ['first colour']).")
    model.save("named")

    Path("scenes").mkdir()
    source = KandySource(str(BUILT_IN["kandy2"]), train_size=2, val_size=2, test_size=2)
    for task in range(26):
        for number, sample in enumerate(list(source.read_group(task).samples)[:2]):
            Path(f"scenes/{2 * task + number:02d}.png").write_bytes(sample.image)
    for name, second in (("alike", "circle"), ("unlike", "square")):  # KANDY-2 has no scene of two groups.
        pair = [("circle", (255, 0, 0), left, 20, 12) for left in (20, 34)]
        other = [(second, (0, 0, 255), left, 180, 12) for left in (160, 174)]
        picture(*pair, *other, size=(224, 224), background=(127,) * 3).save(f"scenes/groups-{name}.png")
    sizes = {"data.train_size": 8, "data.val_size": 2, "data.test_size": 2, "buffer.size": 8}
    sweep("kandy2", arms=["objects-rules"], seeds=1, overrides=sizes, out="all/run", cache="all/cache")
    model = load_model("all/run")
    known = model.module.known
    for rule, term in zip(known["rules"], TERMS, strict=True):
        rule["term"] = term
    model.module.keep(known)
    model.name_concept("colour_0", "red")
    model.save("terms")
    shutil.rmtree("all")


def main(home):
    home.mkdir()
    os.chdir(home)
    shutil.copy(Path(sys.modules["orchestrator"].__file__).parents[1] / "examples" / "curriculum.yml", home)
    write_photo_models()
    write_stopped_run()
    write_rule_models()
    Path("answers.json").write_text(json.dumps({name: ask() for name, ask in QUESTIONS.items()}))
    pack("format2")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
