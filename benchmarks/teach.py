"""Teaching `grounded` the last ten classes of CIFAR-100: the time with images, and the accuracy without any.

    python -m benchmarks.teach CIFAR_FOLDER CONCEPTS_FILE

It trains on the first 90 classes of `cifar100-siglip`, whose cache it uses.
The accuracies are on validation images of all 100.
"""

import cProfile
import json
import pstats
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from datagen.concepts.files import read_concepts
from datagen.storage.folder import Folder
from orchestrator import Model, load_model
from orchestrator.experiment.files import flag_settings
from orchestrator.pipeline.train_once import ready_arm
from orchestrator.plan.origin import model_origin
from trainables.jobs.run_job import run_job
from trainables.training.stream import Stream

_PRETRAINED = ("_embed_images", "_embed_names")


def main(data: str, concepts: str) -> None:
    plan = ready_arm("cifar100-siglip", "grounded", flag_settings(data=data, concepts=concepts))
    stream = plan.stream.without_test()
    val = Stream(stream, plan.arm.needs).held_out("val")
    names = [group.name for task in stream.tasks for group in task]
    truth = np.array(names)[val.labels]
    lists, is_new = read_concepts(concepts, names[90:]).by_class, np.isin(truth, names[90:])

    def show(what: str, model: Model) -> None:
        with torch.no_grad():
            hits = np.array(model.outputs)[model.module.predict(val.inputs()).logits.argmax(1)] == truth
        print(
            f"{what}: {hits[is_new].mean():.2f} on the ten, {hits[~is_new].mean():.2f} on the others",
            flush=True,
        )

    with TemporaryDirectory() as home:
        first, card = replace(stream, tasks=stream.tasks[:-1]), model_origin(plan, "teach", 0)
        job = plan.job("teach", plan.arm.defaults, first, 0, Folder(home) / "run", scored_on="val", card=card)
        run_job(job, plan.resources)
        old, file = load_model(f"{home}/run/model"), Path(home, "ten.json")
        torch.set_num_threads(1)
        with cProfile.Profile() as profile:
            taught = old.learn(data, concepts, overrides={"data.source": "cifar100"})
        stats = pstats.Stats(profile).get_stats_profile()
        passes = [stats.func_profiles[name].cumtime for name in _PRETRAINED]
        rest = stats.func_profiles["learn"].cumtime - sum(passes)
        print(
            f"{passes[0]:.0f} s for the images, {passes[1]:.0f} s for the new phrases, and {rest:.1f} s beyond them"
        )
        show("from images", taught)
        owners = list(lists)
        for what, givers in (("from their lists", owners), ("from shuffled lists", owners[1:] + owners[:1])):
            file.write_text(
                json.dumps({name: lists[giver] for name, giver in zip(owners, givers, strict=True)})
            )
            show(what, old.learn(concepts=file))


if __name__ == "__main__":
    main(*sys.argv[1:])
