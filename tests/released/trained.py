"""What each built-in method computes on toy data. `python -m tests.released.trained` pins it in `trained.json`.

A pin is only replaced when the method's or the loop's version has been raised.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from datagen.storage.folder import Folder
from trainables.abilities import Analyses
from trainables.contract.toy import toy_stream
from trainables.registry import build_method, method_class
from trainables.training.loop import VERSION, Learner, run_tasks
from trainables.training.stream import Stream

PINS = Path(__file__).with_name("trained.json")
_CEM = {"concepts": 4, "embedding": 3, "epochs": 2, "batch_size": 8, "buffer": {"size": 12, "batch": 6}}
_SHAPING = dict.fromkeys(("tied", "steady", "binary", "sparse", "decorrelated", "supervised"), 0.3)
_CLASSES = {"epochs": 2, "batch_size": 16, "buffer": {"per_class": 4}}
_MC2 = {**_CLASSES, "width": 8, "heads": 2, "layers": 2}
CASES = {
    "cem": ("cem", "binary", {**_CEM, "lr": 0.01}),
    "cem shaped": (
        "cem",
        "binary",
        {**_CEM, "standardise": True, "final_lr": 1e-4, "replay": {"logits": 1}, "shaping": _SHAPING},
    ),
    "cem cnn": (
        "cem",
        "binary",
        {**_CEM, "encoder": "cnn", "augment": True, "epochs": 1, "batch_size": 20, "lr": 1e-5},
    ),
    "objects-rules": ("objects-rules", "binary", {}),
    "cem classes": (
        "cem",
        "classes",
        {**_CEM, "replay": {"logits": 1}, "shaping": {"tied": 0.3, "steady": 0.3}},
    ),
    "ridge binary": ("ridge", "binary", {}),
    "ridge classes": ("ridge", "classes", {"standardise": True}),
    "mc2 full": ("mc2", "classes", _MC2),
    "mc2 linear": ("mc2", "classes", {**_MC2, "attention": "linear", "replay": {"concepts": False}}),
    "mc2-plus": ("mc2-plus", "classes", {}),
    "mc2-plus linear": ("mc2-plus", "classes", {"concept_map": "linear"}),
    "cbm": ("cbm", "classes", {**_CLASSES, "lr": 0.01}),
    "cbm sequential": (
        "cbm",
        "classes",
        {**_CLASSES, "lr": 0.01, "training": "sequential", "all_concepts": True},
    ),
    "label-free-cbm": (
        "label-free-cbm",
        "classes",
        {**_CLASSES, "cutoff": -1, "elastic_net": {"iterations": 20}},
    ),
    "labo": ("labo", "classes", _CLASSES),
    "ci-cbm": ("ci-cbm", "classes", {"epochs": 2, "batch_size": 8, "elastic_net": {"iterations": 20}}),
    "cem-supervised": ("cem-supervised", "classes", {**_CLASSES, "embedding": 2}),
    "ncm": ("ncm", "classes", {}),
    "grounded": ("grounded", "classes", {}),
    "finetune": ("finetune", "classes", {"epochs": 2}),
    "er": ("er", "binary", {"epochs": 2, "hidden": 4, "buffer": {"size": 12}}),
    "der++": ("der++", "classes", {"epochs": 2, "buffer": {"size": 12}}),
    "lwf": ("lwf", "classes", {"epochs": 2}),
    "fecam": ("fecam", "classes", {}),
    "ranpac": ("ranpac", "classes", {"units": 30}),
    "concil": ("concil", "classes", {"to_concepts": {"units": 30}, "to_classes": {"units": 20}}),
    "zero-shot": ("zero-shot", "classes", {"using": "concepts"}),
}


def versions(case):
    return {"loop": VERSION, "method": method_class(CASES[case][0]).version}


def numbers(case, folder):
    """Each epoch's loss, and the outputs for three validation samples, also with a concept set."""
    name, kind, config = CASES[case]
    cls = method_class(name)
    stream = Stream(toy_stream(Folder(folder), kind), cls.needs(cls.Config.model_validate(config)))
    method, losses = build_method(name, config, stream.shapes, 0), []
    run_tasks(stream, lambda: Learner(method, 0), lambda _, new: losses.extend(new) or True)
    with torch.no_grad():
        if isinstance(method, Analyses):
            method.analyse(stream.task(stream.plan.steps - 1, 0, everything=True))
        inputs = stream.held_out("val")[np.array([0, 7, 17])].inputs()
        plain = method.predict(inputs)
        found = {"logits": plain.logits, **plain.extras}
        if plain.concepts is not None:
            corrections = torch.full_like(plain.concepts, torch.nan)
            corrections[:, -3 if name == "objects-rules" else 0] = 1
            found.update(concepts=plain.concepts, corrected=method.predict(inputs, corrections).logits)
    return {"losses": losses, **{key: values.flatten().tolist() for key, values in found.items()}}


if __name__ == "__main__":
    pins = json.loads(PINS.read_text()) if PINS.exists() else {}
    for case in CASES:
        if pins.get(case, {}).get("versions") != versions(case):
            with TemporaryDirectory() as scratch:
                rounded = {k: [float(f"{x:.6g}") for x in v] for k, v in numbers(case, scratch).items()}
            pins[case] = {"versions": versions(case), "numbers": rounded}
    PINS.write_text(
        "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in pins.items()) + "\n}\n"
    )
