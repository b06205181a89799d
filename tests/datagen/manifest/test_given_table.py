"""`orchestrator data`, and its table given back as the data."""

import csv
import shutil

import pytest

from datagen.common.errors import UserError
from orchestrator.commands.data_card import show_data
from tests.commands import run_command


def written(build, root, *settings, name="out/manifest.csv", overwrite=False):
    show_data(str(root), settings, build.root / name, overwrite, str(build.root / "cache"))
    return build.root / name


def rows_of(table):
    return list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))


def test_the_command_prints_the_card_without_torch_in_an_ascii_locale(build):
    root = build.folders("p", {"train/a": 4, "train/b": 3, "test/a": 1, "test/b": 1})
    rows = [
        f"{file.relative_to(root)},{'Möwe' if 'a' in file.parent.name else 'b'}"
        for file in root.rglob("*.png")
    ]
    (root / "labels.csv").write_text("\n".join(["file,label", *rows]), encoding="utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPROFILEIMPORTTIME": "1"}
    done = run_command("data", root, "--out", "m.csv", "--cache", "cache", cwd=build.root, **locale)
    assert "train       7 images, 3 to 4 each" in done.stdout and "val         a sweep holds" in done.stdout
    assert "| pydantic" in done.stderr.replace("  ", "").replace("|p", "| p") and " torch" not in done.stderr
    assert {"source": "p", "file": "test/a/0.png", "label": "Möwe", "split": "test"} in rows_of(
        build.root / "m.csv"
    )


@pytest.mark.parametrize(
    "classes",
    [
        ("n01443537", "n01484850"),
        ("002.ant", "001.bee"),
        ("=1+1", "-1"),
        (" a", "@b"),
        ("10", "9"),
        ("NaN", "3.0"),
    ],
)
def test_the_table_gives_the_data_set_of_its_folder(build, classes):
    root = build.folders("wrapper/p", dict.fromkeys(classes, 4)).parent
    table = written(build, root)
    assert not [
        cell for row in rows_of(table) for cell in row.values() if cell.startswith(("=", "-", "@", "+"))
    ]
    of_folder, of_table = (build.source("folder", path).describe() for path in (root, table))
    assert (of_table.fingerprint, of_table.groups) == (of_folder.fingerprint, of_folder.groups)


def test_names_from_another_file_keep_their_order(build):
    root = build.folders("p", {"0": 3, "1": 3})
    (root / "classes.txt").write_text("zebra\nant\n")
    of_folder, of_table = (build.source("folder", path).describe() for path in (root, written(build, root)))
    assert (of_table.groups, of_table.numbers) == (["zebra", "ant"], {"zebra": 0, "ant": 1})
    assert of_table.fingerprint == of_folder.fingerprint


def test_rows_of_a_pickle_and_concepts_of_classes_are_written_too(build):
    cifar = build.cifar()
    assert (
        build.source("folder", written(build, cifar, name="c.csv")).describe().fingerprint
        == build.source("cifar100", cifar).describe().fingerprint
    )
    cub = build.source("cub200", build.cub()).describe()
    of_table = build.source("folder", written(build, build.root / "cub", "data.source=cub200")).describe()
    assert (of_table.class_concepts, of_table.all_concepts) == (cub.class_concepts, cub.all_concepts)


def test_edits_count_and_are_not_overwritten(build):
    root = build.folders("p", {"cat": 5, "dog": 5})
    table = written(build, root)
    text = (
        table.read_text()
        .replace("cat/0.png,cat,", "cat/0.png,dog,test")
        .replace("cat/1.png,cat,", "cat/1.png,cat,test")
    )
    table.write_text(text.replace("../p,dog/4.png,dog,\n", ""))
    source = build.source("folder", table)
    assert source.describe().images == 9 and build.scenes(source, 1)["test"] == ["cat/0.png"]
    with pytest.raises(UserError, match="may hold your edits"):
        written(build, root)
    (root / "dog/0.png").unlink()
    with pytest.raises(UserError, match=r"manifest\.csv, line 7: .* has no 'dog/0\.png'"):
        source.describe()
    shutil.rmtree(root)
    with pytest.raises(UserError, match=r"column 'source': .*p does not exist"):
        source.describe()


def test_a_key_that_does_not_say_how_to_read_is_refused(build):
    with pytest.raises(UserError, match=r"`data\.layuot` does not say how data is read.*'data\.layout'"):
        written(build, build.folders("p", {"a": 3, "b": 3}), "data.layuot=x")
