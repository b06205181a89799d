"""The table `objects.labels`, and the words that it adds to."""

import pytest
from pydantic import ValidationError

from datagen.common.errors import UserError
from datagen.features.objects.labels import read_labels
from datagen.features.objects.spec import Objects
from tests.scenes import picture

CLEAN = "file,x,y,shape\nin/a.png,20,50,Cube\nin/a.png,100,10,cone\n"


def read(folder, text, words=None):
    (folder / "in").mkdir(exist_ok=True)
    picture().save(folder / "in" / "a.png")
    (folder / "labels.csv").write_text(text)
    labelled, named = read_labels(
        folder / "labels.csv", {"shape": ("cube", "ball")} if words is None else words
    )
    return [(each.file.removeprefix(str(folder)), each.x, each.y, each.concepts) for each in labelled], named


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy labels\r\nShape;File;X;Y\r\nCUBE ;in\\a.png;20,0;50\r\n;;;\r\ncone;./in/a.png;100;10\r\n",
        "file,x,y,shape,look\nin/a.png,20,50,cube,look_3\nin/a.png,100,10,cone,unknown\nin/a.png,1,1,shape_0,\n",
    ],
)
def test_labels_add_to_the_words_however_the_table_is_saved(tmp_path, text):
    assert read(tmp_path, text) == (
        [("/in/a.png", 100, 250, {"shape": "cube"}), ("/in/a.png", 500, 50, {"shape": "cone"})],
        {"shape": ("cube", "ball", "cone")},
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("in/a.png,100", "b.png,100"), "line 3: there is no image"),
        (CLEAN.replace("50", "101"), "line 2: `y` is '101'. Give a pixel of the object, from 0 to 100"),
        (CLEAN.replace("20", "left"), "`x` is 'left'"),
        (CLEAN.replace("cone", "cube"), "`shape` needs from 2 to 16 concepts to tell apart, and has 1"),
        (CLEAN.replace("shape", "a/b"), "a view cannot be called 'a/b'"),
        (CLEAN.replace("shape", ""), "'Cube' has no header"),
        ("file,x,y,shape\nin/a.png,1,1,shape_0\n", "labels no object"),
        (CLEAN + "in/a.png,20,50,cone\n", "lines 2 and 4 give one place different concepts"),
        (CLEAN + "in/a.png,1,1,cone\n" * 1023, "Keep at most 1,024"),
    ],
)
def test_a_mistake_names_its_line_and_its_fix(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, {})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"shape": "cube"}, "a list of words"),
        ({"shape": ["cube"]}, "needs from 2"),
        ({"shiny": [True, False]}, "in quotes"),
        ({"shape": ["a", "b"], "kind": ["b", "c"]}, "'b', which is in use"),
        ({"shape": ["a", "colour_1"]}, "which is in use"),
    ],
)
def test_words_that_could_not_be_told_apart_are_refused(words, message):
    with pytest.raises(ValidationError, match=message):
        Objects(words=words)
