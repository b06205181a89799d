"""Secrets stay out of what Ray shows. `test_on_ray.py` follows a Hugging Face token through a sweep."""

import os

import pytest

from datagen.features.backbones.hub import Access
from orchestrator.engine.cluster.start import worker_variables


@pytest.mark.parametrize(
    "address", ["me:hush@s3.test", "https://me:hu/sh@s3.test", "https://s3.test/?token=hush"]
)
def test_an_address_with_a_secret_stays_out_of_the_runtime_environment(monkeypatch, address):
    monkeypatch.setenv("AWS_ENDPOINT_URL", address)
    monkeypatch.setenv("HF_HOME", "/home/me@lab/hf")
    shown = worker_variables()
    assert address not in shown.values() and shown["HF_HOME"] == "/home/me@lab/hf"


def test_a_node_with_a_hub_of_its_own_does_not_get_the_drivers_token(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_hush")
    monkeypatch.delenv("HF_ENDPOINT", raising=False)
    access = Access.here()
    monkeypatch.delenv("HF_TOKEN")
    monkeypatch.setenv("HF_ENDPOINT", "https://mirror.test")
    access.grant()
    assert "HF_TOKEN" not in os.environ
