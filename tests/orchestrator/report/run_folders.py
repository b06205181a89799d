"""Run folders as a sweep leaves them, made in this process from synthetic streams."""

import shutil
from dataclasses import replace

import numpy as np
import torch

from datagen.features.texts import write_texts
from datagen.storage.folder import Folder
from orchestrator.experiment.schema import Arm
from orchestrator.run_folder.run_json import ArmRecord, SweepRecord
from orchestrator.run_folder.search_json import FinalRecord, SearchRecord, TrialRecord
from orchestrator.upgrade.run_folders import open_run
from tests.streams import build_job, build_stream
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job

SCRIPT, SYMBOLS, FORMULA, CHINESE, MATH = HOSTILE = (
    "<script>",
    "a_b & 5%",
    "=1+1",
    "红色的鸟",
    r"_$\nothing{$",
)


def write_binary_run(home):
    plan, run = build_stream(home / "cache"), new_run(home / "binary", "</title><script>alert(1)</script>")
    add_arm(run, SCRIPT, plan, "cem", 2, true_concepts=[CHINESE, MATH])
    add_arm(run, SYMBOLS, replace(plan, joint=True), "cem", 2, true_concepts=[CHINESE, MATH])
    for name, alpha in ((FORMULA, 1), (CHINESE, 10)):
        add_arm(run, name, plan, "ridge", 2, varied={"family": MATH, "values": {"alpha": alpha}})
    return home / "binary"


def write_class_run(home):
    plan, run = build_stream(home / "cache", "classes"), new_run(home / "classes", "birds")
    names = iter([*HOSTILE, "plain"])
    tasks = tuple(
        tuple(
            replace(group, name=(name := next(names)), concepts=(name, group.concepts[1])) for group in task
        )
        for task in plan.tasks
    )
    texts, text = [*HOSTILE, "plain", "odd", "even"], Folder(home / "text")
    write_texts(text, texts, np.eye(len(texts), dtype=np.float32))
    plan = replace(plan, tasks=tasks, text=text, shapes={**plan.shapes, "text": ((len(texts),), "float32")})
    add_arm(run, "mc2", plan, "mc2", 1, config={"width": 16, "heads": 2, "epochs": 2})
    return home / "classes"


def new_run(path, experiment):
    run = open_run(path)
    run.write_record(SweepRecord(experiment=experiment, command="python -m orchestrator.sweep mine.yaml"))
    return run


def add_arm(run, name, plan, method, seeds, config=None, **more):
    record, paper = run.record(), {"source": f"{SCRIPT}\n{SYMBOLS}", "avg_accuracy": 0.74}
    setting = "joint" if plan.joint else "continual"
    spec = Arm(method=method, backbone={"name": "patterns"}, setting=setting, seeds=seeds, paper=paper)
    arm = {
        "identity": {"search.tasks": 2, "data.content": plan.data.name},
        "stored": {"key": "k", "keyed": []},
        "spec": spec.model_dump(mode="json"),
        "space": {"lr": [0.1, 0.01]} if name == SCRIPT else {},
        "kind": plan.kind,
        "tasks": [[group.name for group in task] for task in plan.tasks],
        "true_concepts": [],
        **dict.fromkeys(("code", "varied", "true_rules")),
    }
    record.arms[name] = ArmRecord(**{**arm, **more})
    run.write_record(record)
    folder, alike = run.arms()[name], {"seconds": 1.0, "val_curve": [], "run": None}
    trials = [
        TrialRecord(number=number, config={"lr": lr}, status=status, val_accuracy=score, cause=cause, **alike)
        for number, lr, status, score, cause in [
            (0, 0.01, "completed", 0.9, None),
            (1, 0.1, "completed", 0.7, None),
            (2, 1e9, "failed", None, SCRIPT),
        ]
    ]
    folder.write_search(SearchRecord(key="k", finished=True, trials=trials, best_config={"lr": 0.01}))
    names = [f"{seed}-k" for seed in range(seeds)]
    folder.write_final(FinalRecord(key="k", search="k", config={"lr": 0.01}, scored_on="test", seeds=names))
    threads = torch.get_num_threads()
    for seed, seed_name in enumerate(names):
        place = (folder.seeds / seed_name).local_path
        run_job(
            build_job(plan, place, method, config, seed=seed, scored_on="test", illustrated=seed == 0),
            Resources(),
        )
    torch.set_num_threads(threads)


def add_copies(run, name, count):
    """More arms with the results of `name`, each under a name of its own."""
    record = run.record()
    for number in range(count):
        record.arms[copy := f"{name}-{number}"] = record.arms[name]
        shutil.copytree(
            run.arms()[name].folder.local_path, run.arm(copy, record.arms[name]).folder.local_path
        )
    run.write_record(record)
