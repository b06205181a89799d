"""What only a real GPU can show."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest
import torch

from datagen.storage.folder import Folder
from datagen.storage.result import Result
from trainables.contract.devices import SMALL
from trainables.contract.toy import toy_stream
from trainables.jobs.job import Job, Resources
from trainables.jobs.run_job import run_job
from trainables.registry import BUILT_IN, locate_method, method_class

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

TUNED = {"attention": "linear", "pass_through": True, "whiten_text": True, "replay": {"drawn": 32}}
CASES = {
    **{name: (name, SMALL[name]) for name in BUILT_IN},
    "mc2-full": ("mc2", {**SMALL["mc2"], "attention": "full", "layers": 2}),
    "mc2-tuned": ("mc2", {**SMALL["mc2"], **TUNED}),
}


class Crash(Exception):
    pass


def crash(_status):
    raise Crash


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("case", CASES)
def test_a_run_that_crashes_at_every_checkpoint_ends_as_an_undisturbed_one(tmp_path, case, precision):
    name, config = CASES[case]
    cls, folder, resources = method_class(name), Folder(tmp_path), Resources(precision=precision)
    values = json.loads(cls.Config.model_validate(config).model_dump_json())
    stream = toy_stream(folder, cls.kinds[-1])
    calm = Job("arm", locate_method(name), values, stream, 0, folder / "calm", scored_on="val")
    run_job(calm, resources, device="cuda")
    assert Result(calm.folder).meta()["status"] == "completed"

    disturbed, starts = replace(calm, folder=folder / "disturbed"), 0
    while not Result(disturbed.folder).is_complete():
        starts += 1
        with suppress(Crash):
            run_job(disturbed, resources, crash, device="cuda")
    assert starts > 1
    assert Result(disturbed.folder).entries() == Result(calm.folder).entries()
