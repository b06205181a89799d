"""Photographs as public data sets lay them out: with prefixed splits, lists of files, tables and Parquet."""

import io
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from datagen.common.errors import UserError
from datagen.files.images import decode
from datagen.manifest.hub_files import load_parts, pending_hub_download
from datagen.tables.settings import Columns


def written(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return root


def lines(template, numbers):
    return "".join(
        template.format(name=name, label=label, i=i, at=10 * label + i) + "\n"
        for label, name in enumerate(("cat", "dog"))
        for i in numbers
    )


@pytest.mark.parametrize(
    ("train", "test"),
    [("seg_train/{}", "seg_test/{}"), ("TrainSet/TrainSet/{}", "val2017/{}"), ("{}/train", "{}/test")],
)
def test_splits_in_folders_of_any_usual_name(build, train, test):
    counts = {form.format(name): count for name in ("cat", "dog") for form, count in ((train, 5), (test, 2))}
    source = build.source("folder", build.folders("p", counts))
    assert source.describe().groups == ["cat", "dog"] and build.sizes(source, 1) == [4, 1, 2]


def test_classes_that_all_hold_the_same_subfolders_need_a_word(build):
    root = build.folders("p", {f"{a}/{b}": 3 for a in ("one", "two") for b in ("cat", "dog")})
    with pytest.raises(UserError, match=r"2 classes \(cat, dog\), 2 domains \(one, two\), 12 images"):
        build.source("folder", root).describe()
    assert build.source("folder", root, top="classes").describe().groups == ["one", "two"]


@pytest.mark.parametrize(
    "files",
    [
        {
            "train.txt": lines("{name}/{i}.png {label}", range(4)),
            "test.txt": lines("{name}/{i}.png {label}", (4, 5)),
        },
        {"meta/train.txt": lines("{name}/{i}", range(4)), "meta/test.txt": lines("{name}/{i}", (4, 5))},
        {"testing_list.txt": lines(".\\{name}\\{i}.png", (4, 5))},
        {
            "all.csv": "file;class;set\n"
            + lines("{i}.png;{name};Train", range(4))
            + lines("{i}.png;{name};val", (4, 5))
        },
        {
            "all.csv": "path,is_train\n"
            + lines("/mnt/p/{name}/{i}.png,1", range(4))
            + lines("/mnt/p/{name}/{i}.png,0", (4, 5))
        },
    ],
)
def test_a_listed_split_is_used(build, files):
    source = build.source("folder", written(build.folders("p", {"cat": 6, "dog": 6}), files))
    assert source.describe().groups == ["cat", "dog"]
    assert (
        sorted(build.scenes(source, 1)["test"]) == ["dog/4.png", "dog/5.png"]
        and sum(build.sizes(source, 1)) == 6
    )


@pytest.mark.parametrize(
    "files",
    [
        {"labels.csv": "id,breed\n" + lines("{at},{name}", range(10))},
        {"labels.tsv": "A title\nimage\twidth\tlabel\n" + lines("images/{at}.png\t8\t{name}", range(10))},
        {"list.txt": lines("{at}.png {label}", range(10)), "classes.txt": "cat\ndog\n"},
        {"list.txt": lines("{at}.png {label}", range(10)), "label_map.json": '{"1": "cat", "2": "dog"}'},
    ],
)
def test_a_flat_folder_with_a_table(build, files):
    source = build.source("folder", written(build.folders("p", {"images": 21}), files))
    description = source.describe()
    assert description.groups == ["cat", "dog"]
    assert set().union(*build.scenes(source, 1).values()) == {f"images/{at}.png" for at in range(10, 20)}
    assert "Images without a class: 1, such as 'images/20.png'." in description.skipped


def test_tiny_imagenet(build):
    root = build.folders(
        "p", {"train/n01443537/images": 4, "train/n99999999/images": 4, "val/images": 3, "test/images": 2}
    )
    labels = "0.png\tn99999999\t0\t63\n1.png\tn01443537\t0\t63\n2.png\tn99999999\t0\t63\n"
    words = "n00000001\tthing\nn01443537\tgold fish, Carassius auratus\nn99999999\tnewt\n"
    written(
        root,
        {"val/val_annotations.txt": labels, "words.txt": words, "train/n01443537/boxes.txt": "0.png\t0\t5\n"},
    )
    source = build.source("folder", root)
    description = source.describe()
    assert description.groups == ["gold fish", "newt"] and "n99999999" in description.aliases["newt"]
    assert sorted(build.scenes(source, 1)["test"]) == ["val/images/0.png", "val/images/2.png"]
    assert [text.partition(",")[0] for text in description.skipped] == [
        "Columns of val_annotations.txt that are not read: number 3",
        "Images without a class: 2",
        "Other files",
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"train.txt": lines("{name}/{i}.png", range(5)), "test.txt": lines("{name}/{i}.png", (4, 5))},
            "has the split .*data.tables",
        ),
        (
            {"a.csv": "file,class\n" + lines("{name}/{i}.png,{name}", range(5)) + "cat/5.png,dog"},
            "line 12: cat/5.png has the label 'dog'",
        ),
        ({"test.txt": "4.png\n"}, "may be cat/4.png or dog/4.png"),
        ({"a.csv": "file,split\ncat/0.png,holdout\n"}, "'holdout' is no split"),
    ],
)
def test_tables_that_contradict_are_refused_and_can_be_left_out(build, files, message):
    root = written(build.folders("p", {"cat": 6, "dog": 6}), files)
    with pytest.raises(UserError, match=message):
        build.source("folder", root).describe()
    assert build.source("folder", root, tables=[]).describe().images == 12


def test_imbalance_copies_and_strays_are_named(build):
    root = written(
        build.folders("p", {"common": 40, "rare": 4, ".": 1}),
        {"rare/a.heic": "", "classes.txt": "rare\ncommon"},
    )
    shutil.copy(root / "common/7.png", root / "rare/copy.png")
    description = build.source("folder", root).describe()
    assert (
        "'common' has 40 images (8 for testing), and 'rare' has 5 images (1 for"
        in description.census.flaws[0].text
    )
    assert description.numbers == {"rare": 0, "common": 1}
    assert "'0.png'" in description.skipped[0] and "'rare/a.heic'" in description.skipped[1]
    flaw = build.source("folder", root, train_size=2, test_size=1).describe().census.flaws[-1].text
    assert flaw.startswith("Images with a copy in another class: 2") and "common/7.png" in flaw


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ((0, 0.2, 1), "f4"),
        ((-1, -0.6, 1), "f4"),
        ((0, 51, 255), "f4"),
        ((0, 51, 255), "i4"),
        ((-1000, -600, 1000), "i4"),
        ((np.nan, 0.2, 1), "f4"),
    ],
)
def test_greys_of_any_range_give_the_picture(values, dtype):
    Image.fromarray(np.array([values], dtype)).save(file := io.BytesIO(), "TIFF")
    assert np.asarray(decode(file.getvalue()))[0, :, 0].tolist() == [0, 51, 255]


@pytest.fixture
def hub_data(build):
    """Two splits, as the `datasets` library holds them."""
    datasets = pytest.importorskip("datasets")
    kinds = {
        "img": datasets.Image(),
        "fine": datasets.ClassLabel(names=["sea_gull", "cat"]),
        "coarse": datasets.ClassLabel(names=["bird", "pet"]),
        "tags": datasets.List(datasets.Value("string")),
        "Young": datasets.Value("int8"),
    }

    def split(name, labels):
        images = [
            {"bytes": build.image(f"raw/{name}{at}.png").read_bytes(), "path": None}
            for at in range(len(labels))
        ]
        tags = [["wings"] if label == 0 else ["fur", "paws"] for label in labels]
        columns = {
            "img": images,
            "fine": labels,
            "coarse": labels,
            "tags": tags,
            "Young": [2 * label - 1 for label in labels],
        }
        return datasets.Dataset.from_dict(columns, datasets.Features(kinds))

    return datasets.DatasetDict(
        train=split("a", [0, 1] * 4), validation=split("b", [1, 0, 1]), test=split("c", [-1])
    )


@pytest.mark.parametrize("form", ["parquet", "saved", "named"])
def test_hugging_face_data(build, hub_data, form):
    root = build.root / "hub"
    if form == "saved":
        hub_data.save_to_disk(root)
    else:
        (root / "data").mkdir(parents=True)
        for name, part in hub_data.items():
            part.to_parquet(root / f"data/{name}-00000-of-00001.parquet")
    path = f"hf:{root}" if form == "named" else root
    with pytest.raises(UserError, match=r"data.columns.label` to one of: fine, coarse"):
        build.source("folder", path).describe()
    source = build.source("folder", path, columns=Columns(label="fine", concepts="tags"))
    description = source.describe()
    assert description.groups == ["sea gull", "cat"]
    assert description.class_concepts == {"sea gull": ["wings"], "cat": ["fur", "paws"]}
    assert "coarse, Young" in description.skipped[0] and "'test/0'" in description.skipped[1]
    tested = [sample for sample in source.read_group(1).samples if sample.split == "test"]
    assert {sample.image for sample in tested} == {
        (build.root / f"raw/b{at}.png").read_bytes() for at in (0, 2)
    }
    assert tested[0].concepts == (1, 1, 0)


def labelled(build, names, labels, start=0):
    datasets = pytest.importorskip("datasets")
    images = [
        {"bytes": build.image(f"raw/{start + at}.png").read_bytes(), "path": None}
        for at in range(len(labels))
    ]
    kinds = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=names)})
    return datasets.Dataset.from_dict({"image": images, "label": labels}, kinds)


def images_of(build, source, group):
    stored = {sample.image for sample in source.read_group(group).samples}
    return {int(file.stem) for file in (build.root / "raw").iterdir() if file.read_bytes() in stored}


@pytest.mark.parametrize("second", [["cat", "dog"], ["dog", "cat"]])
@pytest.mark.parametrize("name", ["train-{:05}", "train_{}", "train-{:05}-of-00002"])
def test_shards_are_joined_and_their_classes_matched_by_name(build, name, second):
    (root := build.root / "hub").mkdir()
    labelled(build, ["cat", "dog"], [0, 0, 1, 1]).to_parquet(root / f"{name.format(0)}.parquet")
    labelled(build, second, [second.index("cat"), second.index("dog")], 4).to_parquet(
        root / f"{name.format(1)}.parquet"
    )
    labelled(build, second, [second.index("cat"), second.index("dog")], 6).to_parquet(root / "test.parquet")
    source = build.source("folder", root)
    assert source.describe().groups == ["cat", "dog"] and images_of(build, source, 0) == {0, 1, 4, 6}


def test_a_class_beyond_the_list_of_names_is_refused(build):
    table = labelled(build, ["cat", "dog"], [0, 1] * 4).data.table
    beyond = table.set_column(1, "label", pa.array([0, 1] * 3 + [0, 2]))
    pq.write_table(beyond.replace_schema_metadata(table.schema.metadata), build.root / "train.parquet")
    with pytest.raises(UserError, match="row 7: the class is 2, and 'label' lists only 2 names"):
        build.source("folder", build.root / "train.parquet").describe()


def test_images_that_lie_in_a_zip_are_read(build):
    table = labelled(build, ["cat", "dog"], [0] * 5 + [1] * 5).data.table
    archive = shutil.make_archive(build.root / "images", "zip", build.folders("p", {"cat": 5, "dog": 5}))
    cells = [
        {"bytes": None, "path": f"zip://{name}/{at}.png::{archive}"}
        for name in ("cat", "dog")
        for at in range(5)
    ]
    zipped = table.set_column(0, "image", pa.array(cells, table.schema.field("image").type))
    pq.write_table(zipped.replace_schema_metadata(table.schema.metadata), build.root / "train.parquet")
    source = build.source("folder", build.root / "train.parquet")
    assert source.describe().groups == ["cat", "dog"]
    assert {each.image for each in source.read_group(1).samples} == {
        file.read_bytes() for file in (build.root / "p" / "dog").iterdir()
    }


def test_a_download_is_pending_until_it_is_loaded_and_a_missing_subset_lists_the_others(build):
    (root := build.root / "hub").mkdir()
    for subset in ("small", "large"):
        labelled(build, ["cat", "dog"], [0, 1]).to_parquet(root / f"{subset}.parquet")
    configs = "".join(
        f"- {{config_name: {each}, data_files: {each}.parquet}}\n" for each in ("small", "large")
    )
    (root / "README.md").write_text(f"---\nconfigs:\n{configs}---\n")
    cache = build.root / "cache"
    assert pending_hub_download(f"hf:{root}:small", cache).name == str(root) and not list(
        cache.rglob("*.arrow")
    )
    load_parts(f"hf:{root}:small", cache)
    assert pending_hub_download(f"hf:{root}:small", cache) is None
    with pytest.raises(UserError, match=r"small.*large"):
        pending_hub_download(f"hf:{root}", cache)
