"""A new model folder ends up whole, or can be written again."""

import errno
import gc
import itertools
import multiprocessing
import os
import shutil
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from orchestrator import UserError, load_model
from tests.without_ray import sweep_here

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("home")]


def teach(out, data="new", **options):
    return load_model("model").learn(data, "concepts.json", out=out, **options)


def stored(folder):
    return {file.relative_to(folder): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def failing_at(moment, fail):
    """A `Folder._send` that calls `fail` when it has written half of so many files into `out`."""
    send, count = Folder._send, itertools.count()

    def half_sent(self, path, data):
        if self.name == "out" and next(count) == moment:
            send(self, path, data[: len(data) // 2])
            fail()
        send(self, path, data)

    return half_sent


def teach_until_killed(moment):
    Folder._send = failing_at(moment, lambda: os.kill(os.getpid(), signal.SIGKILL))
    teach("out")


def test_a_teach_that_is_killed_in_any_write_gives_the_undisturbed_model_when_repeated():
    teach("undisturbed")
    for moment in range(6):  # The probe, the mark, three files and the card.
        (
            child := multiprocessing.get_context("fork").Process(target=teach_until_killed, args=[moment])
        ).start()
        child.join()
        assert child.exitcode == -signal.SIGKILL and stored("out")
        teach("out")
        assert stored("out") == stored("undisturbed")
        shutil.rmtree("out")


@pytest.mark.parametrize("moment", [0, 2, 4])
def test_a_full_disk_leaves_nothing_behind(monkeypatch, moment):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Folder, "_send", failing_at(moment, fail))
    with pytest.raises(UserError, match="the disk is full"):
        teach("out")
    assert not Path("out").exists()


def test_of_two_at_once_the_second_is_refused():
    with hold(Folder("out"), wait=False), pytest.raises(UserError, match="in use by another process"):
        teach("out")


def test_a_finished_folder_takes_the_same_update_again_and_no_other():
    first = teach("out", "new/sea").outputs
    before = stored("out")
    assert teach("out", "new/sea").outputs == first
    with pytest.raises(UserError, match="holds another model"):
        teach("out", "new/night")
    assert stored("out") == before


@pytest.mark.parametrize("names", [["model.safetensors"], [".unfinished-model", "notes.txt"]])
def test_a_users_files_are_never_taken_for_an_unfinished_model(names):
    for name in names:
        Folder("out").write(name, b"mine")
    with pytest.raises(UserError, match="is not empty"):
        teach("out")
    assert stored("out") == dict.fromkeys(map(Path, names), b"mine")


def test_a_link_into_the_old_model_is_no_new_folder():
    Path("link").symlink_to("model")
    with pytest.raises(UserError, match="lies in the old model"):
        teach("link/inside")


def test_a_bundled_model_predicts_and_learns_without_its_backbones_folder():
    expected, taught = load_model("model").predict("probes"), teach(None).predict("probes")
    tuned = load_model("runs/photos", "tuned")
    tuned.save("tuned", bundle=True, teachable=True)
    tuned_expected = tuned.predict("probes")
    load_model("model").save("bundled", bundle=True, teachable=True)
    shutil.rmtree("clip")
    assert (load_model("bundled").predict("probes") == expected).all()
    assert (load_model("tuned").predict("probes") == tuned_expected).all()
    assert len(load_model("tuned").learn("new").outputs) == 6
    load_model("bundled").learn("new", "concepts.json", out="more")
    shutil.rmtree("bundled")
    assert (load_model("more").predict("probes") == taught).all()
    Folder("more").write("backbone/config.json", b"{}")
    with pytest.raises(UserError, match=r"backbone/config\.json is damaged"):
        load_model("more").predict("probes")


def test_a_models_temporary_folders_go_with_it_and_warn_of_nothing(tmp_path, monkeypatch, recwarn):
    load_model("model").save("bundled", bundle=True, teachable=True)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    model = load_model("bundled").learn("new", "concepts.json")
    model.predict("probes")
    with pytest.raises(UserError):
        model.learn("no-such-folder")
    assert len(list(scratch.glob("model-*"))) == 1 and list(scratch.glob("backbone-*"))
    del model
    gc.collect()
    assert not [*scratch.glob("model-*"), *scratch.glob("backbone-*")]
    assert not [each for each in recwarn if str(scratch) in str(each.message)]


def test_a_bundled_model_on_object_storage(s3):
    Folder(out := f"{s3.uri}/bundled-model").write(".unfinished-model", b"")
    expected = teach(out, bundle=True).predict("probes")
    shutil.rmtree("clip")
    assert (load_model(out).predict("probes") == expected).all()
    assert Folder(out).names() == [
        "backbone",
        "digests.safetensors",
        "model.json",
        "model.safetensors",
        "optimizer.safetensors",
    ]


def assert_alike(model, other):
    assert model.outputs == other.outputs
    np.testing.assert_allclose(
        *(softmax(each.logits("probes"), axis=1) for each in (model, other)), atol=1e-3
    )


@pytest.mark.parametrize(
    "options",
    [{"all_images": True}, {"overrides": {"data.test_fraction": 0.5}}, {"overrides": {"data.seed": 7}}],
)
def test_classes_that_were_divided_in_different_ways_are_dropped_together(options):
    both = teach("first", "new/sea", **options).learn("new/night", "concepts.json")
    assert_alike(both.forget("new"), load_model("model"))


def test_a_class_that_is_taught_again_is_dropped_as_it_was_taught_last():
    again = teach(None, "new/sea", all_images=True).forget("new/sea").learn("new/sea", "concepts.json")
    assert_alike(again.forget("new/sea"), load_model("model"))


def test_a_class_of_a_few_shot_run_is_dropped():
    def trained(out):
        options = {"arms": ["grounded"], "overrides": {"data.shots": 2}, "until": "final", "quiet": True}
        return load_model(sweep_here("photos.yaml", out=out, cache="cache", **options).path)

    with_frog = trained("with")
    shutil.move("photos/frog", "frog")
    assert_alike(with_frog.forget("frog"), trained("without"))
