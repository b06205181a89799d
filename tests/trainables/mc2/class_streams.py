"""Synthetic streams of classes whose names have embeddings in the images' own space, and ways to run on them."""

from dataclasses import replace

import numpy as np
import torch

from datagen.features.texts import write_texts
from datagen.storage.folder import Folder
from tests.streams import build_stream
from trainables.abilities import Analyses
from trainables.method import Needs
from trainables.registry import build_method, method_class
from trainables.training.loop import Learner, run_tasks
from trainables.training.stream import Stream

SMALL_MC2 = {"width": 16, "heads": 2, "epochs": 8, "batch_size": 16, "lr": 0.01, "final_lr": 0.003}


def named_stream(folder, **options):
    """Three experiences of two classes. A name's embedding is the mean feature of the classes that it names."""
    plan = build_stream(folder, "classes", **{"sizes": (24, 12, 12), **options})
    groups = [group for task in plan.tasks for group in task]
    train = Stream(plan, Needs()).task(plan.steps - 1, 0, everything=True).train
    means = np.stack([train[train.labels == k].inputs()["pooled"].mean(0) for k in range(len(groups))])
    names = [group.name for group in groups] + list(plan.concepts(len(plan.tasks)))
    vectors = [means[[name in (group.name, *group.concepts) for group in groups]].mean(0) for name in names]
    text = Folder(folder) / "text"
    write_texts(text, names, np.stack(vectors))
    return replace(plan, text=text, shapes={**plan.shapes, "text": plan.shapes["pooled"]})


def untrained(plan, name, config):
    cls = method_class(name)
    stream = Stream(plan, cls.needs(cls.Config.model_validate(config)))
    return build_method(name, config, stream.shapes, seed=0), stream


def trained(plan, name, config, after_task=None, precision="float32"):
    """The method after the whole stream and `analyse`, and the stream. `after_task` is called with the method."""
    method, stream = untrained(plan, name, config)

    def report(learner, losses):
        if after_task:
            after_task(method)
        return True

    run_tasks(stream, lambda: Learner(method, 0), report, precision=precision)
    with torch.no_grad():
        if isinstance(method, Analyses):
            method.analyse(stream.task(plan.steps - 1, 0, everything=True))
    return method.requires_grad_(False), stream


def accuracy(logits, samples):
    return (logits.argmax(1).numpy() == samples.labels).mean()


def held_out_accuracy(method, stream):
    test = stream.held_out("test")
    return accuracy(method.predict(test.inputs()).logits, test)
