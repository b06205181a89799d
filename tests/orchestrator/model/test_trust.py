"""A model folder may come from a stranger, or from another version of the code."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from datagen.common import plugins
from datagen.storage.folder import Folder
from orchestrator import UserError, load_model
from tests.commands import environment
from trainables.grounded.method import Grounded

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("home")]

SHIPPED = """
import pathlib
pathlib.Path(__file__).with_name("it-ran").touch()
from trainables.grounded.method import Grounded

class Mine(Grounded):
    pass
"""


@pytest.fixture(autouse=True)
def _forget_modules():
    yield
    for name in ("shipped", "its_helper", "model", "model.shipped"):
        sys.modules.pop(name, None)


def reseal(folder, **changes):
    """Edit a card as someone who knows how its checksum is made."""
    Folder(folder).write_sealed("model.json", {**Folder(folder).read_sealed("model.json"), **changes})


def naming(target, folder="model"):
    versions = load_model("model").card["versions"]
    reseal(folder, method=target, versions={**versions, "method": None})


@pytest.mark.parametrize("name", ["optimizer.safetensors", "model.safetensors", "model.json"])
def test_a_link_out_of_the_folder_is_neither_read_nor_copied(name):
    shutil.move(f"model/{name}", "private")
    Path("model", name).symlink_to("../private")
    with pytest.raises(UserError, match="a link that leads out of the model"):
        load_model("model").save("copy", teachable=True)
    assert not Path("copy").exists()


def test_a_linked_folder_a_pipe_and_a_path_upwards_are_refused():
    shutil.move("named/exemplars", "private")
    Path("named/exemplars").symlink_to("../private")
    with pytest.raises(UserError, match="a link that leads out of the model"):
        load_model("named").save("copy", teachable=True)
    reseal("taught", files={**load_model("taught").card["files"], "../concepts.json": "0"})
    with pytest.raises(UserError, match="lies outside the folder"):
        load_model("taught").save("copy")
    Path("model/model.safetensors").unlink()
    os.mkfifo("model/model.safetensors")
    with pytest.raises(UserError, match="no plain file"):
        load_model("model")


def test_a_link_to_a_whole_model_is_fine():
    Path("latest").symlink_to("model")
    assert load_model("latest").outputs == ["apple", "banana", "cloud", "frog"]


@pytest.mark.parametrize("folder", ["model", "taught"])
@pytest.mark.parametrize(
    ("lost", "changes"),
    [(["checksum"], {}), (["checksum", "files"], {}), (["checksum", "files"], {"format": 1})],
)
def test_a_card_without_its_checksum_is_refused(folder, lost, changes):
    card = json.loads((file := Path(folder, "model.json")).read_text())
    file.write_text(json.dumps({key: value for key, value in card.items() if key not in lost} | changes))
    with pytest.raises(UserError, match="it has lost its checksums"):
        load_model(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"files": {}}, "has no checksum for model.safetensors"),
        ({"revision": "../../elsewhere"}, "`revision`: String should match"),
        ({"outputs": "apple"}, "`outputs`: Input should be a valid list"),
        ({"format": 5}, "Upgrade concept-orchestrator"),
    ],
)
def test_a_card_that_makes_no_sense_names_its_field(changes, message):
    reseal("model", **changes)
    with pytest.raises(UserError, match=message):
        load_model("model")


@pytest.mark.parametrize(
    "changes",
    [
        {"method": "shipped:Mine"},
        {"method": "model.shipped:Mine"},
        {"backbone": "shipped:Mine"},
        {"objects": {"finder": "shipped:Mine"}},
    ],
)
def test_code_in_the_models_folder_is_not_imported(home, changes):
    sys.path[:0] = [str(home / "model"), str(home)]
    Path("model/shipped.py").write_text(SHIPPED)
    reseal("model", **changes)
    with pytest.raises(UserError, match=r"shipped\.py came with the model.*--trust-code"):
        load_model("model")
    assert not Path("model/it-ran").exists()


def test_it_is_imported_when_the_user_asks_and_is_named_first(home, capsys):
    Path("model/shipped.py").write_text(SHIPPED)
    naming("shipped:Mine")
    assert type(load_model("model", trust_code=True).module).__name__ == "Mine"
    assert f"imports its method shipped:Mine from {home}/model/shipped.py" in capsys.readouterr().err


def run(*words, cwd):
    command = [sys.executable, "-m", *words]
    return subprocess.run(command, cwd=cwd, env=environment(), capture_output=True, text=True)


def test_no_file_in_the_working_folder_stands_in_for_a_library():
    for library in ("typer", "typing", "torch", "json", "dill"):  # The last is one that torch only tries.
        Path(f"named/{library}.py").write_text("open('it-ran', 'w')")
    done = run("orchestrator", "predict", ".", "../scenes/00.png", "--out", "../answers.csv", cwd="named")
    assert (done.returncode, done.stdout) == (0, "1 row is in ../answers.csv.\n"), done.stderr
    for words in (["orchestrator.evaluate"], ["orchestrator.report"], ["orchestrator", "status"]):
        assert run(*words, "--help", cwd="named").returncode == 0
    assert not Path("named/it-ran").exists()


@pytest.mark.parametrize("start", [["-m", "orchestrator.save"], ["-P", "-m", "orchestrator", "save"]])
def test_a_users_own_method_is_still_found_in_the_working_folder(home, start):
    """With -P, as with the installed command, Python itself does not look there."""
    Path("shipped.py").write_text(SHIPPED)
    naming("shipped:Mine")
    load_model("model", trust_code=True)
    command = [sys.executable, *start, "model", "--out", "copy"]
    done = subprocess.run(command, cwd=home, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stderr == f"This model imports its method shipped:Mine from {home}/shipped.py.\n"


@pytest.mark.parametrize("entries", [[], [""]])
def test_a_module_beside_the_model_is_not_imported(entries):
    """`python -c` and notebooks put the working folder on the import path."""
    sys.path[:0] = entries
    Path("shipped.py").write_text(SHIPPED)
    naming("shipped:Mine")
    with pytest.raises(
        UserError, match=r"shipped\.py is not installed, and you have not run it.*--trust-code"
    ):
        load_model("model")
    assert not Path("it-ran").exists()


def test_a_module_that_has_run_is_trusted_only_where_it_was_and_as_it_was(home, monkeypatch):
    Path("shipped.py").write_text(SHIPPED + "import its_helper\n")
    Path("its_helper.py").write_text("RATE = 1\n")
    naming("shipped:Mine")
    shutil.copytree("model", "elsewhere/model")
    for name in ("shipped.py", "its_helper.py"):
        shutil.copy(name, "elsewhere")

    def opens():
        sys.modules.pop("shipped", None)
        try:
            return bool(load_model("model"))
        except UserError as error:
            assert "you have not run it" in str(error)
            return False

    assert not opens()
    plugins.search_also([home])
    plugins.load("shipped:Mine")  # As a sweep does.
    assert opens()
    Path("its_helper.py").write_text("RATE = 2\n")
    assert not opens()
    sys.path.remove(str(home))
    monkeypatch.chdir("elsewhere")
    assert not opens()


def test_an_installed_module_needs_no_trust(tmp_path):
    (library := tmp_path / "library").mkdir()
    (library / "shipped.py").write_text(SHIPPED)
    sys.path.append(str(library))
    naming("shipped:Mine")
    assert type(load_model("model").module).__name__ == "Mine"


def test_a_card_cannot_choose_the_files_that_teaching_reads():
    learning = load_model("model").card["learning"]
    reseal("model", learning={**learning, "data": {**learning["data"], "path": "new"}})
    with pytest.raises(UserError, match="There is nothing to teach"):
        load_model("model").learn()


def test_a_model_is_not_run_with_another_version_of_its_code(monkeypatch):
    assert load_model("named").card["versions"] == {
        "method": [6],
        "features": [1, 1],
        "finder": [2],
        "text": None,
    }
    for target, model, title in (
        ("datagen.features.objects.spec.VERSION", "named", "version 2 of its object finder"),
        ("datagen.features.cache.VERSION", "model", "version 1.1 of its image features"),
    ):
        with monkeypatch.context() as patch, pytest.raises(UserError, match=title):
            patch.setattr(target, 9)
            load_model(model, trust_code=True)
    monkeypatch.setattr("datagen.features.texts.VERSION", 9)
    with pytest.raises(UserError, match=r"version 1\.1 of its text features"):
        load_model("model").learn("new", "concepts.json")
    monkeypatch.setattr(Grounded, "version", 9)
    with pytest.raises(UserError, match="version 2 of its method, and the installed package has version 9"):
        load_model("taught")


def test_a_users_method_that_has_changed_runs_only_if_they_vouch_for_it(home):
    sys.path.insert(0, str(home))
    Path("shipped.py").write_text(SHIPPED)
    naming("shipped:Mine")
    load_model("model").learn("new", "concepts.json", out="mine")
    del sys.modules["shipped"]
    Path("shipped.py").write_text(SHIPPED.replace("pass", "chunk = 3"))
    with pytest.raises(UserError, match="method has changed since it was trained"):
        load_model("mine")
    assert load_model("mine", trust_code=True).module.chunk == 3


def test_loading_and_predicting_import_no_data_source_and_no_ray():
    script = (
        "import sys, orchestrator; orchestrator.load_model('named').predict('scenes'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True).split()
    assert "datagen.features.objects.finders" in modules
    assert [name for name in modules if name.startswith(("datagen.kandy", "datagen.photos", "ray"))] == []
