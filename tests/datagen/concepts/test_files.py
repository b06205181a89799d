import json
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datagen.common.errors import UserError
from datagen.concepts.files import ConceptLists, read_concepts, write_concepts
from datagen.files.matching import Classes
from datagen.files.wordnet import imagenet_ids
from datagen.manifest.class_names import name_classes
from datagen.tables.class_lists import read_classes

QUICK = settings(derandomize=True, max_examples=60, deadline=None, database=None)
CLASSES = ["001.Crème_brûlée", "no"]
EXPECTED = {"001.Crème_brûlée": ["Food", "food", "red, or gold"], "no": ["null"]}
FILES = {
    "a.json": '{"No": ["null"],\n\n"crème brûlée": ["Food", " food ", "", "red, or gold", "Food"], "x": 3}',
    "a.YML": "# mine\nCrème_Brûlée:\n  - Food\n  - food\n\n  - red, or gold\nno: [null]\nextra:\n",
    "a.csv": "List\nClass;CONCEPT\ncrème brûlée;Food\nno;null\n;\ncrème brûlée;food\ncrème brûlée;red, or gold\n",
}


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("a földer")


@pytest.fixture
def real_data():
    if not (folder := os.environ.get("ORCHESTRATOR_TEST_DATA")):
        pytest.skip("ORCHESTRATOR_TEST_DATA is not set")
    return Path(folder)


def saved(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_concept_files_as_people_write_them(scratch, name, encoding):
    lists = read_concepts(saved(scratch, name, FILES[name].replace("\n", "\r\n"), encoding), CLASSES)
    assert lists == ConceptLists(EXPECTED, f"Concepts: from {name}.")
    assert list(lists.by_class) == CLASSES


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"bears": ["fur"]}', "lacks the class 'bear'.*Did you mean 'bears'"),
        ("a.json", '{"bear": [" "]}', "'bear' has no concept"),
        ("a.yaml", "bear:\n", "'bear' has no concept"),
        ("a.yaml", "bear: fur, paws", "'bear' needs a list"),
        ("a.json", '{"bear": ["\\ud800"]}', "'bear' needs a list"),
        ("a.yaml", "Bear: [a]\nbear: [b]", "'Bear' and 'bear' both match the class 'bear'"),
        ("a.yaml", "bear: [a]\nbear: [b]", "line 2: duplicate key"),
        ("a.json", '["bear"]', "must map classes"),
        ("a.csv", "class,concept\nbear,fur\n,paws", "line 3: the class is missing"),
        ("a.docx", "bear", r"ends in \.json"),
    ],
)
def test_mistakes_in_a_concept_file(scratch, name, text, message):
    with pytest.raises(UserError, match=message):
        read_concepts(saved(scratch, name, text), ["bear"])


def test_classes_that_differ_only_in_spelling_need_exact_entries(scratch):
    classes = ["001.crane", "002.crane"]
    with pytest.raises(UserError, match="matches both the classes"):
        read_concepts(saved(scratch, "a.yaml", "crane: [a]"), classes)
    lists = read_concepts(saved(scratch, "a.yaml", "002.crane: [b]\n001.crane: [a]"), classes)
    assert lists.by_class == {"001.crane": ["a"], "002.crane": ["b"]}


WORDS = st.text("aé1 ,;:\"'#-[{_", min_size=1, max_size=6).map(lambda text: " ".join(text.split())).filter(
    bool
) | st.sampled_from(["no", "1e3"])


@QUICK
@given(
    st.dictionaries(WORDS, st.lists(WORDS, min_size=1, max_size=3, unique=True), min_size=1, max_size=3),
    st.sampled_from(["json", "yaml", "csv", "tsv"]),
)
def test_what_is_written_reads_back_with_its_origin(scratch, by_class, suffix):
    lists = ConceptLists(by_class, "Concepts: model-labelled by parrot.")
    write_concepts(scratch / f"out.{suffix}", lists)
    assert read_concepts(scratch / f"out.{suffix}", list(by_class)) == lists


PIECES = ["bear", '"bear"', "class", "concept", "classes", "_origin", "1", "null", *'{}[]:,;"\n- \t&*']
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(PIECES),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(PIECES[:7]), inner, max_size=3)
    ),
    max_leaves=6,
)


@QUICK
@given(st.lists(st.sampled_from(PIECES)).map("".join) | VALUES.map(json.dumps))
def test_any_file_gives_a_result_or_a_clear_error(scratch, text):
    for suffix in ("json", "yaml", "csv", "txt"):
        path = saved(scratch, f"any.{suffix}", text)
        with suppress(UserError):
            assert read_concepts(path, ["bear"]).by_class["bear"]
        with suppress(UserError):
            assert all(read_classes(path))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeff# animals\r\n no \r\n\r\nsea_éagle"),
        ("classes", "1 no\n2 sea_éagle\n"),
        ("a.json", '["no", "sea_éagle"]'),
        ("a.json", '{"0": "no", "1": "sea_éagle"}'),
        ("a.json", '{"_origin": "x", "no": ["a"], "sea_éagle": ["b"]}'),
        ("a.yaml", "classes:\n- no\n- sea_éagle"),
        ("a.csv", "no\nsea_éagle"),
        ("a.csv", 'Class\n"no"\nsea_éagle'),
        ("a.csv", "Animals\nid;Name\n0;no\n;\n1;sea_éagle"),
    ],
)
def test_class_lists_as_people_write_them(scratch, name, text):
    assert read_classes(saved(scratch, name, text)) == ["no", "sea_éagle"]


@pytest.mark.parametrize("split", ["", "train"])
def test_classes_from_folders(tmp_path, split):
    for name in ("b", "a", ".hidden", "__MACOSX"):
        (tmp_path / split / name).mkdir(parents=True)
    (tmp_path / "notes.txt").touch()
    assert read_classes(tmp_path) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "\n", "has no classes"),
        ("a.txt", "Sea gull\nsea_gull", "twice, as 'Sea gull' and 'sea_gull'"),
        ("a.json", "[1, 2]", "list of class names"),
        ("a.csv", "id,animal\n1,bear", "needs a column 'class'"),
    ],
)
def test_mistakes_in_a_class_list(scratch, name, text, message):
    with pytest.raises(UserError, match=message):
        read_classes(saved(scratch, name, text))


def test_the_published_cifar_concepts(real_data):
    file = real_data / "cifar100-concepts.json"
    classes = [name.replace(" ", "_") for name in read_classes(file)]
    lists = list(read_concepts(file, classes).by_class.values())
    assert [len(set().union(*lists[:end])) for end in (20, 40, 60, 80, 100)] == [257, 460, 638, 798, 925]


def test_the_class_list_of_cub(real_data):
    assert read_classes(real_data / "cub/CUB_200_2011/classes.txt")[0] == "001.Black_footed_Albatross"


def imagenet_classes(*ids):
    naming = name_classes(ids, [], {})
    return Classes(naming.names, naming.aliases)


def test_a_namesake_of_another_imagenet_class_is_not_taken(tmp_path):
    lists = {
        "Cardigan Welsh Corgi": ["fur"],
        "cardigan": ["wool"],
        "bell or wind chime": ["tubes"],
        "gong": ["a disc"],
    }
    (file := tmp_path / "concepts.json").write_text(json.dumps(lists))
    assert read_concepts(file, imagenet_classes("n02113186", "n02963159")).by_class == {
        "Cardigan (n02113186)": ["fur"],
        "cardigan (n02963159)": ["wool"],
    }
    with pytest.raises(UserError, match=r"aliases\.csv\nchime,bell or wind chime$"):
        read_concepts(file, imagenet_classes("n02113186", "n03017168"))
    file.write_text(json.dumps({"cardigan": ["fur"], "gong": ["tubes"]}))
    lists = read_concepts(file, imagenet_classes("n02113186", "n03017168")).by_class
    assert lists == {"Cardigan": ["fur"], "chime": ["tubes"]}


def test_the_nearest_entries_are_a_file_of_aliases(tmp_path):
    classes = imagenet_classes("n01443537", "n01630670", "n01677366")
    (file := tmp_path / "concepts.json").write_text(
        '{"goldfish": ["fins"], "green iguana": ["a crest"], "smooth newt": ["wet"]}'
    )
    with pytest.raises(UserError, match="lacks the class 'common newt'") as refusal:
        read_concepts(file, classes)
    in_order = {"n01630670": "smooth newt", "n01677366": "green iguana", "n01443537": "goldfish"}
    forms = {
        "a.csv": str(refusal.value).split("\n", 1)[1],
        "a.json": json.dumps(in_order),
        "a.txt": "\n".join(in_order.get(id_, "another") for id_ in imagenet_ids()),
    }
    for name, text in forms.items():
        (tmp_path / name).write_text(text)
        lists = read_concepts(file, classes, aliases=str(tmp_path / name)).by_class
        assert lists == {"goldfish": ["fins"], "common newt": ["wet"], "common iguana": ["a crest"]}
    (tmp_path / "a.csv").write_text("common newt,smoth newt")
    with pytest.raises(UserError, match=r"'smoth newt', which there is not\. Did you mean 'smooth newt'"):
        read_concepts(file, classes, aliases=str(tmp_path / "a.csv"))
