"""Every built-in method, a resume and the feature stage, on an emulated second device."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from datagen.features.backbones.extractor import Extractor
from datagen.features.backbones.spec import Backbone
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from tests.second_device import DEVICE, SecondDevice
from tests.streams import build_stream
from tests.tiny_models import tiny_clip, tiny_timm
from trainables.baselines.ncm import NearestClassMean
from trainables.cem.model import rotate_and_crop
from trainables.contract.devices import SMALL, device_checks
from trainables.contract.toy import toy_stream
from trainables.jobs.job import Job, Resources
from trainables.jobs.run_job import run_job
from trainables.method import Needs
from trainables.registry import locate_method, method_class
from trainables.task import Prediction
from trainables.training.stream import Stream

CASES = [(name, kind, config) for name, config in SMALL.items() for kind in method_class(name).kinds]
CASES.append(
    (
        "cem",
        "binary",
        {**SMALL["cem"], "replay": {"logits": 1}, "shaping": {"tied": 1, "steady": 1, "supervised": 1}},
    )
)


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    streams = {
        kind: toy_stream(Folder(tmp_path_factory.mktemp(kind)), kind) for kind in ("binary", "classes")
    }
    return {kind: replace(plan, tasks=plan.tasks[:2]) for kind, plan in streams.items()}


@pytest.mark.parametrize(("name", "kind", "config"), CASES, ids=[f"{name}-{kind}" for name, kind, _ in CASES])
def test_a_final_run_that_resumes_there_stores_what_the_cpus_does(plans, tmp_path, name, kind, config):
    def crash(status):
        if status.done == 1:
            raise InterruptedError

    here, there = (
        Job("x", locate_method(name), config, plans[kind], 0, Folder(tmp_path) / f, "test") for f in "ab"
    )
    run_job(here, Resources())
    with SecondDevice() as device:
        with pytest.raises(InterruptedError):
            run_job(there, Resources(), crash, str(DEVICE))
        run_job(there, Resources(), crash, str(DEVICE))
    assert device.uploads and Result(there.folder).meta()["status"] == "completed"
    assert Result(there.folder).entries() == Result(here.folder).entries()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda logits: logits + torch.zeros(logits.shape[1]), "same device"),
        (lambda logits: logits * float(logits.numpy().max()), "use .cpu"),
        (lambda logits: torch.eye(logits.shape[1])[logits.argmax(1)], "indices should be"),
    ],
)
def test_a_planted_fault_passes_on_the_cpu_and_is_caught_there(plans, tmp_path, monkeypatch, fault, message):
    sound = NearestClassMean.predict
    monkeypatch.setattr(NearestClassMean, "predict", lambda *given: Prediction(fault(sound(*given).logits)))
    job = Job("x", locate_method("ncm"), {}, plans["classes"], 0, Folder(tmp_path / "a"))
    run_job(job, Resources())
    with SecondDevice(), pytest.raises((RuntimeError, TypeError), match=message):
        run_job(replace(job, folder=Folder(tmp_path / "b")), Resources(), None, str(DEVICE))


def test_the_doctors_checks_pass_there_and_notice_a_device_that_miscalculates(monkeypatch):
    def problems(*names):
        with SecondDevice():
            return {name: check() for name, check, _ in device_checks(str(DEVICE)) if name in names}

    assert set(problems("convolution", "bfloat16", "cem", "ncm").values()) == {None}
    sound = NearestClassMean.predict

    def wrong(method, inputs):
        return Prediction(sound(method, inputs).logits * (-1 if method.sums.device == DEVICE else 1))

    monkeypatch.setattr(NearestClassMean, "predict", wrong)
    assert problems("ncm") == {"ncm": "only 0% of its predictions are the CPU's"}


@pytest.mark.parametrize(
    ("make", "keys"), [(tiny_timm, {"taps": (1, 2), "tokens": 2}), (tiny_clip, {"aligned": True})]
)
def test_the_feature_stage(tmp_path, make, keys):
    specs, images = (
        [Backbone(name=str(make(tmp_path)), **keys)],
        [Image.new("RGB", (40, 30), (c, 90, 7)) for c in (0, 200)],
    )
    (expected,) = Extractor(specs, "")(images)
    with SecondDevice() as device:
        (found,) = Extractor(specs, "", device=str(DEVICE))(images)
    assert device.uploads and all(np.allclose(found[kind], expected[kind], atol=1e-3) for kind in expected)


def test_small_feature_sets_stay_on_the_device_with_all_their_views(tmp_path):
    plan, views = build_stream(tmp_path, views=2), np.arange(16) * 7
    expected = Stream(plan, Needs()).task(1, 0).train[::-1].inputs(views)["pooled"]
    with SecondDevice():
        stream = Stream(plan, Needs(), DEVICE)
        train = stream.task(1, 0).train[::-1]
        plan.features.delete()
        train.source.reader.read = None
        assert torch.equal(train.inputs(views)["pooled"].cpu(), expected)


def test_augmentation_keeps_float32_geometry_under_autocast():
    images, turn = torch.rand(1, 3, 224, 224), torch.tensor([[[0.93, -0.2, 0.013], [0.2, 0.93, 0.0]]])
    with torch.autocast("cpu", torch.bfloat16):
        found = rotate_and_crop(images, turn)
    assert torch.equal(found, rotate_and_crop(images, turn))
