"""A key changes with the numbers, and with nothing else."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from datagen.storage.folder import Folder
from orchestrator.run_folder.layout import ArmFolder
from tests.commands import ROOT, environment
from tests.released.comparing import sweep
from tests.without_ray import plans

PINNED = {"data": "7ebf12820a3ecc36", "features": "48ff99d515305698", "arm": "2665b6c79004f377"}
PINNED_RUNS = ("83f119902a5d476e", "36b5e77291579a63")

_RESUME = """
import json, trainables
from tests.released.comparing import sweep
arm = sweep("kandy.yaml", cache="cache", out="new", until="final").results["arms"]["ridge"]
old = sweep("photos.yaml", cache="cache", until="final", arms=["ridge"]).results["arms"]["ridge"]
print(json.dumps([trainables.__file__, arm["best_config"], len(arm["seeds"]), len(old["seeds"])]))
"""


def keys(cache):
    (plan,) = plans("kandy.yaml", cache, only=["cem"])
    return {"data": plan.data.key, "features": plan.features.key, "arm": plan.key}


def test_each_stages_key_is_pinned(study):
    assert keys("empty") == PINNED
    released = json.loads(Path("runs/kandy/run.json").read_text())["arms"]["cem"]["identity"]["data.content"]
    (plan,) = plans("kandy.yaml", "cache", only=["cem"])
    assert (plan.data.stored.key, plan.key) == (released, PINNED["arm"])
    assert plan.features.folder.exists()
    folder = ArmFolder(Folder("run"), plan.key, ["lr"])
    assert (folder.trial_key({"lr": 0.01}, 0), folder.final_key({"lr": 0.01}, "test")) == PINNED_RUNS


def test_moving_a_method_adding_default_keys_and_editing_comments_redoes_nothing(study, tmp_path):
    code = tmp_path / "code"
    for package in ("datagen", "trainables", "orchestrator", "search_spaces"):
        shutil.copytree(ROOT / package, code / package)

    def edit(pattern, old, new):
        (path,) = (path for path in code.glob(pattern) if old in path.read_text())
        path.write_text(path.read_text().replace(old, new, 1))

    (code / "trainables/baselines/ridge.py").rename(code / "trainables/baselines/moved.py")
    edit("trainables/**/registry.py", "baselines.ridge:", "baselines.moved:")
    edit("trainables/baselines/moved.py", "    alpha: float", "    novelty: int = 7\n    alpha: float")
    edit("trainables/method.py", "class Method(nn.Module):", "NEW = 1\n\n\nclass Method(nn.Module):")
    edit("orchestrator/experiment/schema.py", "    wave: Pos", "    novelty: int = 7\n    wave: Pos")
    edit("orchestrator/experiment/schema.py", "    order: Lit", "    novelty: int = 7\n    order: Lit")
    edit("datagen/**/spec.py", "    views: int", "    novelty: int = 7\n    views: int")
    edit("datagen/kandy/vocabulary.pl", "% Leaves", "% The leaves\n/* of a scene */")

    sweep("kandy.yaml", cache="cache", out="new", until="final")
    before = {path: path.stat().st_mtime_ns for path in study.rglob("manifest.json")}
    variables = environment(PYTHONPATH=f"{code}:{ROOT}")
    done = subprocess.run([sys.executable, "-c", _RESUME], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    file, config, *seeds = json.loads(done.stdout)
    assert (Path(file).is_relative_to(code), config["novelty"], seeds) == (True, 7, [1, 1])
    assert {path: path.stat().st_mtime_ns for path in study.rglob("manifest.json")} == before
