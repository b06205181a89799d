import subprocess
import sys

import pytest
from pydantic import ValidationError

from datagen.features.backbones import loading
from datagen.features.backbones.spec import Backbone


def test_short_forms():
    assert Backbone.model_validate("a/b") == Backbone(name="a/b")
    assert Backbone(name="a", taps=2, pool="max") == Backbone(name="a", taps=(2,), pool=("max",))


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"taps": [0]}, "taps"),
        ({"taps": [1, 1]}, "taps"),
        ({"taps": [1], "pool": []}, "pool"),
        ({"pool": ["max"]}, "pool"),
        ({"tokens": -1}, "tokens"),
        ({"tokens": True}, "tokens"),
        ({"size": 0}, "size"),
        ({"views": -1}, "views"),
        ({"aligned": True, "taps": [1]}, "aligned"),
        ({"name": "pixels", "tokens": 2}, "pixels"),
        ({"sise": 3}, "sise"),
    ],
)
def test_bad_spec_names_the_field(fields, named):
    with pytest.raises(ValidationError) as caught:
        Backbone(**{"name": "a", **fields})
    [error] = caught.value.errors()
    assert named in error["loc"] or f"`{named}`" in error["msg"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("avx2 amx_bf16", "bfloat16"),
        ("avx512_bf16", "bfloat16"),
        ("avx2 avx512f", "float32"),
        (None, "float32"),
    ],
)
def test_precision_follows_the_cpu_flags(flags, expected, tmp_path, monkeypatch):
    if flags:
        (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: {flags}\n")
    monkeypatch.setattr(loading, "_CPU_INFO", tmp_path / "cpuinfo")
    assert loading.best_precision("cpu") == expected


def test_planning_needs_no_torch(request):
    code = (
        "import sys; from datagen.files import images; from datagen.features.backbones import hub, loading, spec;"
        "loading.best_precision('cpu'); hub.resolve('pixels');"
        "assert not {'torch', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=request.config.rootpath)
