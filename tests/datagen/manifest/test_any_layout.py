"""Random manifests in random layouts are read back exactly, at once or with the settings that a refusal prints."""

import random

import pytest

from orchestrator.commands.data_card import show_data
from tests.datagen.manifest.layouts import outcome, read, write_layout


@pytest.mark.parametrize("seed", range(40))
def test_no_layout_is_misread(tmp_path, seed):
    assert outcome(seed, tmp_path / "data") in ("read", "printed", "stated")


@pytest.mark.parametrize("seed", range(10))
def test_a_written_manifest_gives_the_same_samples(tmp_path, seed):
    truth, stated = write_layout(root := tmp_path / "data", random.Random(seed))
    show_data(str(root), stated, table := tmp_path / "manifest.csv", overwrite=False, cache=str(tmp_path))
    assert read(root, given=table) == truth
