import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from datagen.common import plugins
from datagen.common.errors import UserError

MAIN = "class Mine(Base):\n    def rate(self):\n        return RATE + 1\n"
LAYOUTS = {
    "loose": ("zz_main", "", "from zz_base import Base\nfrom zz_rates import RATE\n"),
    "absolute": ("zz.zz_main", "zz/", "from zz.zz_base import Base\nfrom zz import zz_rates\n"),
    "relative": ("zz.zz_main", "zz/", "from .zz_base import Base\nfrom .zz_rates import RATE\n"),
}


def forget():
    for name in [name for name in sys.modules if name.startswith("zz")]:
        del sys.modules[name]


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    def install(files):
        root = tmp_path_factory.mktemp("code")
        for name, text in files.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        forget()
        monkeypatch.syspath_prepend(root)
        importlib.invalidate_caches()

    yield install
    forget()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_hash_follows_code_and_not_comments(install, layout):
    module, folder, imports = LAYOUTS[layout]

    def hashed(main=MAIN, base="class Base:\n    x = 1\n", rates="RATE = 1\n", unused=""):
        files = {
            "__init__": "",
            "zz_main": imports + main,
            "zz_base": base,
            "zz_rates": rates,
            "zz_x": unused,
        }
        install({f"{folder}{name}.py": text for name, text in files.items()})
        return plugins.source_hash(plugins.load(f"{module}:Mine"))

    plain = hashed()
    commented = (
        '# Why.\nclass Mine(Base):\n  """Doc."""\n\n  def rate(self):\n    "Doc."\n    return (RATE+1)\n'
    )
    assert hashed(main=commented) == hashed(rates='RATE = 1  # one\n"""Doc."""\n') == plain
    assert hashed(unused="y = 2") == plain
    changed = (
        hashed(main=MAIN.replace("1", "2")),
        hashed(base="class Base:\n    x = 2"),
        hashed(rates="RATE = 2"),
    )
    assert len({plain, *changed}) == 4


def test_the_hash_follows_a_class_in_the_running_script(tmp_path):
    def hashed(value):
        script = tmp_path / "script.py"
        script.write_text(
            f"import sys\nsys.path.append({str(Path(plugins.__file__).parents[1])!r})\n"
            f"from datagen.common.plugins import source_hash\n"
            f"class Mine:\n    x = {value}\nprint(source_hash(Mine))"
        )
        return subprocess.run([sys.executable, script], capture_output=True, check=True).stdout

    assert hashed(1) != hashed(2)


def test_names_are_built_in_installed_or_spelled_out(install):
    install(
        {
            "zz-1.dist-info/METADATA": "Name: zz\nVersion: 1\n",
            "zz-1.dist-info/entry_points.txt": "[orchestrator.methods]\ntheirs = zz:A\nours = zz:B\n",
        }
    )
    built_in = {"ours": "here:Ours"}
    found = [plugins.locate(name, built_in, "method") for name in ("ours", "theirs", "a.b:C")]
    assert found == ["here:Ours", "zz:A", "a.b:C"]
    with pytest.raises(UserError, match=r"no method 'thiers'\. Did you mean 'theirs'"):
        plugins.locate("thiers", built_in, "method")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("zz_absent:Mine", "beside the experiment file"),
        (":Mine", "Cannot import"),
        (".zz_good:Mine", "Cannot import"),
        ("zz_good:Mien", "Did you mean 'Mine'"),
        ("zz_syntax:Mine", r"zz_syntax\.py, line 2"),
        ("zz_name:Mine", r"zz_name\.py, line 2: NameError.*Methd"),
        ("zz_value:Mine", r"zz_value\.py, line 1: ValueError"),
        ("zz_needs:Mine", r"zz_needs\.py, line 1: ModuleNotFoundError.*zz_absent"),
    ],
)
def test_a_plugin_that_does_not_load_is_a_users_mistake(install, target, message):
    install(
        {
            "zz_good.py": "class Mine: ...",
            "zz_syntax.py": "x = 1\nclass Mine(:",
            "zz_name.py": "x = 1\nclass Mine(Methd): ...",
            "zz_value.py": "int('x')",
            "zz_needs.py": "import zz_absent",
        }
    )
    with pytest.raises(UserError, match=message):
        plugins.load(target)
