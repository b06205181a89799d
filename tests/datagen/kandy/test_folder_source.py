import ast
import os
import re
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datagen.common.errors import UserError
from datagen.kandy.folder import parse_symbol
from datagen.kandy.folder_source import KandyFolder
from datagen.kandy.preview import contact_sheet
from datagen.kandy.scene import Leaf, Node, to_plain
from tests.kandy_folders import CURRICULUM, write_kandy_folder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    out = tmp_path_factory.mktemp("kandy") / "set"
    return out, write_kandy_folder(out)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "a sét")


def read(path, **options):
    source = KandyFolder(str(path), Path(path).parent / "scratch", **options)
    description = source.describe()
    return description, [list(source.read_group(index).samples) for index in range(len(description.groups))]


def edit(folder, change, encoding="utf-8"):
    table = folder / "train" / "annotations.csv"
    table.write_bytes(change(table.read_text()).encode(encoding))


def test_our_own_output_reads_back_whole(original, folder):
    description, tasks = read(folder)
    assert tasks == original[1]
    assert (description.images, len(description.concepts)) == (72, 11)


def test_a_released_zip_is_the_same_data(folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "release.zip", "w") as archive:
        for file in folder.rglob("*.*"):
            archive.write(file, f"easy/samples/sets/{file.relative_to(folder)}")
    assert read(tmp_path / "release.zip")[0].fingerprint == read(folder)[0].fingerprint


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: re.sub(r'"(\d)/', r'"\1\\', text), "utf-8"),
        (lambda text: re.sub(r": ('\w+')", r": np.str_(\1)", text), "utf-8"),
        (lambda text: text.replace("'red'", "'Red'").replace('"label"', '"Label"'), "utf-8-sig"),
        (lambda text: "My tasks\n\n" + text.replace("\n", "\r\n\r\n"), "utf-16"),
        (lambda text: re.sub(r',(\d),(\d),1,"', r';\1.0;\2.0;TRUE;"', text).replace('","', '";"'), "utf-8"),
    ],
)
def test_tables_as_people_save_them(original, folder, change, encoding):
    edit(folder, change, encoding)
    assert read(folder)[1] == original[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"0/0001.png"', '"../val/0/0001.png"', "line 3: `filename`"),
        ('"0/0001.png"', '"0/0000.png"', "line 3: line 2 has the same"),
        ('"0/0001.png"', '"0/absent.png"', "absent.png"),
        ('"0/0001.png",0', '"0/0001.png",first', "line 3: `task_id`"),
        ('"0/0001.png",0', '"0/0001.png",7', "no row for task 7"),
        ('"symbol"', '"scene"', "line 1: the header needs a column 'symbol'"),
    ],
)
def test_a_bad_row_is_named(folder, old, new, message):
    edit(folder, lambda text: text.replace(old, new))
    with pytest.raises(UserError, match=re.escape(message)):
        read(folder)


def test_caps_keep_the_balance(folder):
    _, tasks = read(folder, tasks=2, sizes={"train": 4, "test": 2})
    assert len(tasks) == 2
    for split, count in (("train", 4), ("val", 6), ("test", 2)):
        assert sorted(s.label for s in tasks[1] if s.split == split) == [0] * (count // 2) + [1] * (
            count // 2
        )


def test_a_scene_is_parsed_and_never_evaluated(tmp_path):
    scene = "{'stack': [{'shape': 'circle', 'color': np.str_('red'), 'size': 'small'}]}"
    assert parse_symbol(scene, "here") == Node("stack", (Leaf("circle", "red", "small"),))
    for text in (f"open({str(tmp_path / 'made')!r}, 'w')", "{'in': [" * 5000, "{**x}", "-" * 100_000 + "1"):
        with pytest.raises(UserError, match="here: `symbol`"):
            parse_symbol(text, "here")
    assert not (tmp_path / "made").exists()


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"{}[](),:*\0\n", "'in'", "'shape'", "'color'", "'size'", "np.str_", "1"])).map(
        "".join
    )
)
def test_any_symbol_gives_a_scene_or_a_clear_error(text):
    with suppress(UserError):
        assert to_plain(parse_symbol(text, "here")) == ast.literal_eval(text.replace("np.str_", "").strip())


@pytest.mark.skipif(not os.environ.get("ORCHESTRATOR_TEST_DATA"), reason="needs real data")
def test_the_public_generators_folder(tmp_path):
    source = KandyFolder(str(Path(os.environ["ORCHESTRATOR_TEST_DATA"]) / "kandy-folder"), tmp_path)
    names, first = source.describe().concepts, next(iter(source.read_group(0).samples))
    assert len(source.describe().groups) == 3
    assert source.describe().fingerprint == "b47acf82efb9cfbf"  # As the release computed it.
    assert {name for name, on in zip(names, first.concepts, strict=True) if on} == {
        "triangle",
        "blue",
        "large",
    }


def test_the_preview_shows_positives_and_then_negatives():
    sheet = contact_sheet(str(CURRICULUM), per_label=2)

    def has_red(left):
        pixels = sheet.crop((left + 4, 26, left + 124, 146)).getcolors(1 << 16)
        return any(
            red > 140 and max(green, blue) < 0.7 * red and abs(green - blue) < 30
            for _, (red, green, blue) in pixels
        )

    assert sheet.height == 3 * 154
    assert [has_red(left) for left in (4, 136, 284, 416)] == [True, True, False, False]
