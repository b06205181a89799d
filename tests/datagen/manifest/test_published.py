"""Layouts of well-known data sets. Each is read rightly, or refused with the settings that settle it."""

import csv
import io
import json
import pickle

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from datagen.common.errors import UserError
from datagen.protocol.source import SPLITS
from orchestrator.experiment.dotted import nest
from orchestrator.experiment.files import read_settings
from orchestrator.experiment.schema import Data
from orchestrator.plan.data_set import source_of
from orchestrator.plan.protocol import tasks_of
from tests.datagen.manifest.layouts import encoded, readings_in

PETS = ("cat", "dog", "eel")
EVERY = [(10 * label + place, label, pet, place) for label, pet in enumerate(PETS) for place in range(10)]


def split_at(place):
    return 0 if place < 6 else 1 if place < 8 else 2


class Folder:
    """`file` and the tables' lines are templates over each sample's `n`, `label`, `pet`, `place` and `split`."""

    def __init__(self, build):
        self.build, self.root = build, build.root / "data"

    def filled(self, template, keep=lambda place: True):
        fields = (
            {"n": n, "label": label, "pet": pet, "place": place, "split": split_at(place), "pair": n // 2}
            for n, label, pet, place in EVERY
            if keep(place)
        )
        return [template(**own) if callable(template) else template.format(**own) for own in fields]

    def images(self, file):
        for name in self.filled(file):
            self.build.image(f"data/{name}")

    def write(self, name, lines):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text("".join(f"{line}\n" for line in lines))

    def source(self, *settings):
        keys = nest({each.key: each.value for each in read_settings(settings)}).get("data", {})
        return source_of(Data(source="folder", path=str(self.root), **keys), self.build.root / "downloads")

    def read(self, *settings):
        """The classes, the size of each split, and the description."""
        description = self.source(*settings).describe()
        sizes = [
            sum(own[split][0] for own in description.census.counts) for split in ("train", "val", "test")
        ]
        return description.groups, sizes, description

    def samples(self, *settings):
        groups = range(len((source := self.source(*settings)).describe().groups))
        return {each.scene: each for index in groups for each in source.read_group(index).samples}

    def offered(self, *settings):
        """The settings of each reading that the refusal prints."""
        with pytest.raises(UserError) as refusal:
            self.read(*settings)
        return readings_in(refusal.value)


@pytest.fixture
def data(build):
    return Folder(build)


def test_masks_with_the_photographs_names_are_skipped(data):
    data.images("images/{pet}_{place}.jpg")
    data.images("annotations/trimaps/{pet}_{place}.png")
    with pytest.raises(UserError, match=r"would be folders such as annotations.*add a table"):
        data.read()
    data.write("annotations/trainval.txt", data.filled("{pet}_{place} {label} 1", lambda place: place < 7))
    data.write("annotations/test.txt", data.filled("{pet}_{place} {label} 1", lambda place: place >= 7))
    assert data.read()[:2] == (["0", "1", "2"], [18, 3, 9])
    assert all(scene.startswith("images/") for scene in data.samples())


def test_two_kinds_of_image_with_one_name_need_a_word(data):
    data.images("colour/{n}.jpg")
    data.images("infrared/{n}.jpg")
    data.write("labels.csv", ["id,label", *data.filled("{n},{pet}")])
    assert data.offered() == [["data.ignore=colour"], ["data.ignore=infrared"]]
    assert {scene.split("/")[0] for scene in data.samples("data.ignore=infrared")} == {"colour"}


@pytest.mark.parametrize(
    ("settings", "groups"), [(("data.layout=*/{label}/*",), 3), (("data.top=domains",), 6)]
)
def test_lists_beside_the_domains_give_the_splits(data, settings, groups):
    for domain in ("ink", "oil"):
        data.images(file := domain + "/{pet}/{n}.jpg")
        data.write(f"{domain}_train.txt", data.filled(file + " {label}", lambda place: place < 6))
        data.write(f"lists/{domain}_test.txt", data.filled(file + " {label}", lambda place: place > 7))
    names, (train, val, test), _ = data.read(*settings)
    assert (len(names), set(names), train + val, test) == (groups, set(PETS), 36, 12)
    assert {scene[-5] for scene, each in data.samples(*settings).items() if each.split == "test"} == {
        "8",
        "9",
    }


def test_a_list_of_nested_folders_gives_the_classes(data):
    folders = ("/c/cave", "/c/church/inside", "/d/dune")
    data.images(lambda n, label, **_: f"{folders[label][1:]}/{n}.jpg")
    data.write("ClassName.txt", folders)
    assert data.read()[0] == ["cave", "church inside", "dune"]


def test_parts_are_no_classes_and_a_specimen_stays_in_one_split(data):
    data.images(lambda n, **_: f"part_{n % 2}/IMG_{n}.jpg")
    data.write("meta.csv", ["lesion_id,image_id,dx,url", *data.filled("L{pair},IMG_{n},{pet},x{split}")])
    (label,), by_folders = data.offered()
    assert label == "data.columns.label=dx"
    assert data.read(*by_folders)[0] == ["part 0", "part 1"]
    names, sizes, description = data.read(label)
    assert description.fingerprint == data.read(label, "data.columns.group=lesion_id")[2].fingerprint
    assert (names, sizes, description.census.flaws) == (list(PETS), [18, 6, 6], [])
    assert description.columns == ["meta.csv: file = image_id; label = dx; group = lesion_id; unused = url"]


@pytest.mark.parametrize("seed", range(5))
def test_a_group_that_spans_classes_stays_in_one_split(data, seed):
    data.images("{pet}/{n}.jpg")
    data.write("meta.csv", ["file,owner", *data.filled("{n}.jpg,{place}")])
    samples = data.samples("data.columns.group=owner", f"data.seed={seed}")
    assert len({(scene[-5], each.split) for scene, each in samples.items()}) == 10 and len(samples) == 30
    assert sum(each.split == "test" for each in samples.values()) == 6


def test_groups_that_cannot_be_kept_whole_are_refused(data):
    data.images("{pet}/{n}.jpg")
    data.write("meta.csv", ["file,owner,split", *data.filled("{n}.jpg,{pet},{split}")])
    with pytest.raises(UserError, match=r"is in train and .* in val, and both belong to 'cat'"):
        data.read("data.columns.group=owner")
    with pytest.raises(UserError, match="'cat' has too few groups"):
        data.read("data.columns.group=owner", "data.columns.unused=split")


def test_a_table_that_may_rival_the_class_folders_is_asked_about(data):
    data.images("{pet}/{n}.jpg")
    data.write("meta.csv", ["file,finding", *data.filled("{n}.jpg,f{split}")])
    assert {tuple(data.read(*each)[0]) for each in data.offered()} == {("f0", "f1", "f2"), PETS}


def test_a_count_line_and_a_header_without_the_files_column(data):
    data.images("img/{n:04}.jpg")
    rows = data.filled(lambda n, label, **_: f"{n:04}.jpg {1 if label else -1:2} {1 if n % 2 else -1:2}")
    data.write("list_attr.txt", [30, "Big Wet ", *rows])
    data.write("list_eval_partition.txt", data.filled("{n:04}.jpg {split}"))
    (big,), _ = data.offered()
    names, sizes, description = data.read(big, "data.image_concepts=true")
    assert (names, sizes, description.concepts) == (["Big", "not Big"], [18, 6, 6], ["wet"])


def test_numbered_splits_are_read_only_where_they_leave_one_reading(data):
    data.images("{pet}/{n}.jpg")
    data.write("meta.csv", ["file,split", *data.filled("{n}.jpg,{split}")])
    assert data.read()[1] == [18, 6, 6]
    data.write("meta.csv", ["file,split", *data.filled(lambda n, place, **_: f"{n}.jpg,{int(place < 7)}")])
    assert data.read(*data.offered()[0])[1] == [18, 3, 9]


def test_every_column_of_split_flags_counts(data):
    data.images("{pet}/{n}.jpg")
    rows = data.filled(lambda n, split, **_: f"{n}.jpg,{split == 1},{split == 2}")
    data.write("meta.csv", ["file,is_val,is_test", *rows])
    assert data.read()[1] == [18, 6, 6]


def test_a_column_of_yes_and_no_for_each_class(data):
    data.images("images/{n}.jpg")
    rows = data.filled(
        lambda n, label, **_: f"{n}.jpg, " + ", ".join(str(int(label == at)) for at in range(3))
    )
    data.write("_classes.csv", ["filename, cat, dog, eel", *rows])
    assert data.read()[0] == list(PETS) and data.samples()["images/25.jpg"].label == 2


def test_numbered_labels_take_their_names_from_the_folders_that_they_follow(data):
    data.images("s{split}/{pet}/{n}.jpg")
    data.write("train_list.txt", data.filled("s{split}/{pet}/{n}.jpg {label}", lambda place: place < 8))
    data.write("test_list.txt", data.filled("s{split}/{pet}/{n}.jpg {label}", lambda place: place >= 8))
    assert data.read()[:2] == (list(PETS), [21, 3, 6])


@pytest.mark.parametrize("first", [0, 1])
def test_splits_by_row_number_and_concepts_with_several_values(data, first):
    data.images("box{split}/{n}.jpg")
    rows = data.filled(lambda n, pet, **_: f"{pet},{('Regular', 'absent', '')[n % 3]},{n}.jpg")
    data.write("meta/meta.csv", ["diagnosis,Spots,derm", *rows])
    for number, split in enumerate(("train", "valid", "test")):
        rows = [n + first for n, _, _, place in EVERY if split_at(place) == number]
        data.write(f"meta/{split}_indexes.csv", ["indexes", *rows])
    assert ["data.columns.label=diagnosis"] in data.offered()
    settings = "data.columns.label=diagnosis", "data.image_concepts=true"
    names, sizes, description = data.read(*settings)
    assert (names, sizes, description.concepts) == (
        list(PETS),
        [18, 6, 6],
        ["spots: absent", "spots: regular"],
    )
    samples = data.samples(*settings)
    assert [samples[f"box0/{n}.jpg"].concepts for n in range(3)] == [(0, 1), (1, 0), (-1, -1)]


@pytest.mark.parametrize(
    ("cells", "settings", "wanted"),
    [
        (("1", "-1", ""), (), (1, 0, -1)),
        (("1.0", "0.0", "-1.0", ""), (), (1, 0, -1, -1)),
        (("1.0", "0.0", "-1.0", ""), ("data.blank=no",), (1, 0, -1, 0)),
        (("x", "", "?"), (), (1, 0, -1)),
        (("WAHR", "FALSCH", "n/a"), (), (1, 0, -1)),
    ],
)
def test_the_rule_for_blanks_and_minus_one(data, cells, settings, wanted):
    data.images("{pet}/{n}.jpg")
    rows = data.filled(
        lambda n, place, **_: f"{n}.jpg,{cells[place % len(cells)]},1", lambda place: place < 9
    )
    data.write("../found.csv", ["Path,Round,Soft", *rows])
    samples = data.samples(f"data.image_concepts={data.root}/../found.csv", *settings)
    assert tuple(samples[f"cat/{n}.jpg"].concepts[0] for n in range(len(cells))) == wanted
    assert samples["cat/9.jpg"].concepts == (-1, -1)


def test_held_out_combinations_are_only_in_the_test_split(data):
    data.images("images/{n}.jpg")
    rows = data.filled(lambda n, pet, split, **_: f"{n}.jpg,{pet},{split},{'ab'[n % 2]},{'cd'[n // 2 % 2]}")
    data.write("meta.csv", ["file,class,split,hue,form", *rows])
    samples = data.samples("data.columns.concepts=[hue, form]", "data.held_out=[{hue: a, form: c}]")
    assert {scene for scene, each in samples.items() if each.concepts == (1, 0, 1, 0)} == {
        "images/8.jpg",
        "images/28.jpg",
    }


def delimited(rows, delimiter, **options):
    csv.writer(text := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(records(rows)), file := io.BytesIO())
    return file.getvalue()


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def with_files(rows, change):
    return delimited([rows[0], *([change(row[0]), *row[1:]] for row in rows[1:])], ",")


WAYS = {
    "excel.csv": lambda rows: ("\ufeffsep=;\r\n" + delimited([*rows, ["", "", ""]], ";")).encode(),
    "unicode.txt": lambda rows: delimited(rows, "\t").encode("utf-16"),
    "quoted.csv": lambda rows: delimited(rows, ",", quoting=csv.QUOTE_ALL, lineterminator="\r").encode(),
    "title.tsv": lambda rows: delimited([["My pets"], [], *rows], "\t").encode(),
    "spaced.txt": lambda rows: "\n".join("   ".join(row) for row in rows).encode(),
    "pandas.csv": lambda rows: delimited(
        [[at - 1 if at else "", *row] for at, row in enumerate(rows)], ","
    ).encode(),
    "r.csv": lambda rows: delimited(
        [rows[0], *([at, *row] for at, row in enumerate(rows[1:], 1))], ","
    ).encode(),
    "windows.csv": lambda rows: with_files(rows, lambda file: f"C:\\Pets\\IMAGES\\{file.upper()}").encode(),
    "no zeros.csv": lambda rows: with_files(rows, lambda file: str(int(file[:-4]))).encode(),
    "metadata.jsonl": lambda rows: "\r\n".join(map(json.dumps, records(rows))).encode("utf-8-sig"),
    "records.json": lambda rows: json.dumps(records(rows)).encode(),
    "table.parquet": parquet,
    "book.xlsx": lambda rows: encoded(rows[1:], rows[0], ".xlsx", is_headed=True),
    "columns.yaml": lambda rows: encoded(rows[1:], rows[0], ".yaml", is_headed=True),
}


@pytest.mark.parametrize("name", WAYS)
def test_a_table_gives_the_same_data_however_it_is_saved(data, name):
    data.images("images/{n:04}.jpg")
    rows = [["file", "label", "split"]]
    rows += data.filled(
        lambda n, pet, split, **_: [f"{n:04}.jpg", f"{pet}é", ("train", "val", "test")[split]]
    )
    (data.root / "clean.csv").write_text(delimited(rows, ","))
    (data.root / name).write_bytes(WAYS[name](rows))
    clean, saved = (data.read(f"data.tables=[{each}]")[2] for each in ("clean.csv", name))
    assert saved.fingerprint == clean.fingerprint == data.read()[2].fingerprint and clean.images == 30


def test_a_setting_that_names_no_column_is_refused(data):
    data.images("{pet}/{n}.jpg")
    data.write("meta.csv", ["file,patient", *data.filled("{n}.jpg,{pair}")])
    with pytest.raises(UserError, match=r"no column 'patent'.*Did you mean 'patient'"):
        data.read("data.columns.group=patent")


def test_numbers_and_gaps_as_programs_write_them(data):
    data.images("images/{n}.jpg")
    forms = ("{}", "{}.0", "{}.00E+00")
    rows = data.filled(
        lambda n, label, split, **_: f"{n}.jpg,{forms[n % 3].format(label) if n else 'NaN'},{split}"
    )
    data.write("meta.csv", ["file,y,split", *rows, "Total,30,18"])
    assert data.read()[:2] == (["0", "1", "2"], [17, 6, 6])


def test_a_list_in_an_old_encoding_is_refused_and_a_licence_is_not(data):
    data.images("{pet}/{n}.jpg")
    (data.root / "licence.txt").write_text("© 2020", encoding="latin-1")
    assert data.read()[0] == list(PETS)
    (data.root / "labels.txt").write_text("\n".join(data.filled("{n}.jpg é{split}")), encoding="latin-1")
    with pytest.raises(UserError, match=r"labels\.txt.*Save the file as UTF-8"):
        data.read()


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("results.json", lambda data: [json.dumps({str(n): n % 2 for n in range(30)})]),
        ("train_log.csv", lambda data: ["epoch,loss", *(f"{n},{1 / n}" for n in range(1, 20))]),
        ("boxes.csv", lambda data: ["file,x,y", *data.filled("{n:04}.jpg,{place},{split}")]),
        ("LICENSE.txt", lambda data: ["All are free", *data.filled("{n:04}.jpg CC-BY by p{split}")]),
        ("sample_submission.csv", lambda data: ["id,label", *data.filled("{n:04}.jpg,0")]),
    ],
)
def test_other_files_that_name_images_leave_the_class_folders_alone(data, name, lines):
    data.images("{pet}/{n:04}.jpg")
    clean = data.read()[2]
    data.write(name, lines(data))
    found = data.read()[2]
    assert found.fingerprint == clean.fingerprint and found.skipped


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("sources.json", lambda data: [json.dumps({f"{n:04}.jpg": "ab"[n % 2] for n in range(30)})]),
        ("flagged.txt", lambda data: [f"{n:04}.jpg blurry" for n in range(4)]),
        ("meta.csv", lambda data: ["file,photographer", *data.filled("{n:04}.jpg,p{split}")]),
        ("cat/chosen.txt", lambda data: [f"{n:04}.jpg" for n in range(5)]),
        ("parts.xml", lambda data: data.filled("<image name='{n:04}.jpg' part='{split}'/>")),
        ("setid.mat", lambda data: ["MATLAB 5.0"]),
        ("test_list.txt", lambda data: ["a1", "a2"]),
    ],
)
def test_a_file_that_may_say_something_of_the_images_is_used_or_ignored_by_a_setting(data, name, lines):
    data.images("{pet}/{n:04}.jpg")
    clean = data.read()[2]
    data.write(name, lines(data))
    ignoring = next(each for each in data.offered() if "data.tables=[]" in each)
    assert data.read(*ignoring)[2].fingerprint == clean.fingerprint


def test_a_table_about_one_class_is_asked_about(data):
    data.images("{pet}/{n}.jpg")
    data.write("views.csv", ["file,view", *(f"{n}.jpg,{'ab'[n % 2]}" for n in range(10))])
    assert {tuple(data.read(*each)[0]) for each in data.offered()} == {("a", "b"), PETS}


def test_a_rows_other_cells_tell_images_of_one_name_apart(data):
    for domain in ("red ink", "oil"):
        data.images(domain + "/{pet}/{place:03}.jpg")
        data.write(f"{domain}.txt", data.filled(f"/mnt/{domain}" + "/{pet}/{place:03}.jpg {label}"))
    rows = [row for domain in ("Red_Ink", "Oil") for row in data.filled(domain + ",{pet},{place:03}.jpg")]
    data.write("info.csv", ["Domain,Category,Image", *rows])
    assert data.read("data.top=domains")[2].images == 60


def test_a_label_with_a_space_is_not_cut_in_silence(data):
    data.images("images/{n}.jpg")
    data.write("list.txt", data.filled("{n}.jpg small {pet}")[:20] + data.filled("{n}.jpg long {pet}")[20:])
    assert ["long eel", "small cat", "small dog"] in [data.read(*each)[0] for each in data.offered()]


def test_splits_as_lists_in_json_and_findings_in_one_cell(data):
    data.images("{pet}/{n}.jpg")
    lists = {
        name: [f"{n}.jpg" for n in range(30) if split_at(n % 10) == at] for at, name in enumerate(SPLITS)
    }
    data.write("splits.json", [json.dumps(lists)])
    data.write("found.csv", ["file,Findings", *data.filled(lambda n, **_: f"{n}.jpg,{('a|b', 'b')[n % 2]}")])
    _, sizes, description = data.read("data.columns.concepts=Findings")
    assert (sizes, description.concepts) == ([18, 6, 6], ["a", "b"])


def test_classes_and_splits_may_go_by_the_ids_of_a_list_of_files(data):
    data.images("images/photo_{n}.jpg")
    data.write("images.txt", data.filled(lambda n, **_: f"{n + 1} photo_{n}.jpg"))
    data.write("image_class_labels.txt", data.filled(lambda n, label, **_: f"{n + 1} {label + 1}"))
    data.write("train_test_split.txt", data.filled(lambda n, place, **_: f"{n + 1} {int(place < 7)}"))
    data.write("bounding_boxes.txt", data.filled(lambda n, **_: f"{n + 1} 1.0 2.0 3.0 4.0"))
    data.write("classes.txt", [f"{number} {pet}" for number, pet in enumerate(PETS, 1)])
    data.write("train_log.csv", ["epoch,loss", "1,0.5", "2,0.4"])
    settings = data.offered()[0]
    assert data.read(*settings)[:2] == (list(PETS), [18, 3, 9])
    assert {scene[-5] for scene, own in data.samples(*settings).items() if own.split == "test"} == set("789")


def test_an_id_is_not_taken_for_the_name_of_a_numbered_image(data):
    data.images("images/{n}.jpg")
    data.write("images.csv", ["id,file_name", *data.filled(lambda n, **_: f"{29 - n},{n}.jpg")])
    rows = data.filled(lambda n, pet, **_: f"{(n + 5) % 30},{29 - n},{pet}")
    data.write("annotations.csv", ["id,image_id,class", *rows])
    labels = {scene: own.label for scene, own in data.samples().items()}
    assert labels == {f"images/{n}.jpg": label for n, label, _, _ in EVERY}
    assert "images.csv: file = file_name; id = id" in data.read()[2].columns


def test_a_list_of_ids_gives_a_split(data):
    data.images("{pet}/photo_{n}.jpg")
    data.write("files.csv", ["image_id,path", *data.filled("a{n},{pet}/photo_{n}.jpg")])
    data.write("test.txt", data.filled("a{n}", lambda place: place > 5))
    assert data.read()[:2] == (list(PETS), [15, 3, 12])


@pytest.mark.parametrize(("heading", "suffix"), [("image_id", ""), ("file", ".jpg")])
def test_the_rows_own_ids_do_not_name_numbered_images(data, heading, suffix):
    data.images("images/{n}.jpg")
    rows = data.filled(lambda n, pet, **_: f"{29 - n},{n}{suffix},{pet}")
    data.write("labels.csv", [f"id,{heading},class", *rows])
    labels = {scene: own.label for scene, own in data.samples().items()}
    assert labels == {f"images/{n}.jpg": label for n, label, _, _ in EVERY}


def coco(data, keep):
    return {
        "images": data.filled(lambda n, **_: {"id": n + 100, "file_name": f"i{n}.jpg", "width": 9}, keep),
        "annotations": data.filled(
            lambda n, label, **_: {"id": n, "image_id": n + 100, "category_id": label}, keep
        ),
        "categories": [{"id": label, "name": pet} for label, pet in enumerate(PETS)],
    }


@pytest.mark.parametrize("folder", ["images", "images/{pet}"])
def test_coco_files_give_splits_and_categories(data, folder):
    data.images(folder + "/i{n}.jpg")
    data.write("train.json", [json.dumps(coco(data, lambda place: place < 6))])
    data.write("test.json", [json.dumps(coco(data, lambda place: place >= 6))])
    (settings,) = data.offered() if folder == "images" else [[]]
    assert settings in ([], ["data.columns.label=annotated"])
    assert data.read(*settings)[:2] == (list(PETS), [15, 3, 12])


@pytest.mark.parametrize(
    "entry",
    [
        lambda n, label, pet, **_: [f"{pet}/{n}.jpg", label, pet],
        lambda n, pet, **_: {"path": f"{pet}/{n}.jpg", "species": pet},
    ],
)
def test_a_json_file_may_list_rows_or_records_for_each_split(data, entry):
    data.images("images/{pet}/{n}.jpg")
    parts = {"train": range(3), "val": range(3, 5), "test": range(5, 10)}
    data.write(
        "split_pets.json",
        [json.dumps({key: data.filled(entry, own.__contains__) for key, own in parts.items()})],
    )
    assert data.read()[:2] == (list(PETS), [9, 6, 15])


def test_splits_without_class_folders_are_not_taken_for_classes(data):
    data.images(lambda n, pet, place, **_: f"{'train' if place < 5 else 'test1'}/{pet}.{n}.jpg")
    assert data.offered() == [["data.layout={label}/*", "data.splits_from=seed"]]
    assert data.read(*data.offered()[0])[0] == ["test1", "train"]


def test_tasks_within_splits_keep_their_splits(data):
    for task in range(3):
        data.images(lambda n, label, split, task=task, **_: f"{SPLITS[split]}/images/t{task}/{label}/{n}.jpg")
    assert data.offered()[0] == ["data.layout={split}/images/{domain}/{label}/*"]
    for settings in (data.offered()[0], ["data.top=domains"], ["data.layout=*/*/{domain}/{label}"]):
        _, sizes, description = data.read(*settings)
        assert (sizes, description.titles[:4]) == ([54, 18, 18], ["t0/0", "t0/1", "t0/2", "t1/0"])
    assert data.offered("data.layout={domain}/images/{label}/*") == [["data.splits_from=seed"]]


def test_a_repeated_field_is_joined_and_a_field_may_be_a_part_of_a_name(data):
    data.images(
        lambda n, pet, place, **_: f"{pet}/kind{place % 2}/{'test' if place > 7 else 'train'}_{n}.jpg"
    )
    names, sizes, _ = data.read("data.layout={label}/{label}/{split}_*")
    assert (names[:3], sizes) == (["cat kind0", "cat kind1", "dog kind0"], [18, 6, 6])
    assert data.offered("data.layout={label}/*")[0] == ["data.layout={label}/*/{split}_*"]


@pytest.mark.parametrize(
    ("layout", "cause"),
    [("{class}/*", r"Write \{label\}"), ("{label/*", "brace"), ("photos/{label}/*", "fits no image")],
)
def test_a_wrong_layout_is_refused(data, layout, cause):
    data.images("{pet}/{n}.jpg")
    with pytest.raises(UserError, match=cause):
        data.read(f"data.layout={layout}")


def test_sessions_are_the_experiences_with_their_listed_images(data):
    data.images("images/{pet}/{n}.jpg")
    files = data.filled("images/{pet}/{n}.jpg")
    data.write("lists/train.txt", [file for file in files if file[-5] < "8"])
    data.write("lists/test.txt", [file for file in files if file[-5] >= "8"])
    data.write("lists/session_2.txt", files[:3])
    data.write("lists/session_1.txt", files[10:18] + files[20:28])
    _, _, description = data.read()
    assert [own["train"][0] + own["val"][0] for own in description.census.counts] == [3, 8, 8]
    assert tasks_of(Data(), description) == [[1, 2], [0]]
    assert tasks_of(Data(step=1), description) == [[0], [1], [2]]


def test_pycils_order_permutes_folders_as_torchvision_sorts_them(data):
    for number in (4, 10, 25, 100, 303):
        data.build.folders("data", {str(number): 3})
    names, _, description = data.read()
    tasks = tasks_of(Data(order="pycil", step=1), description)
    assert [names[group] for (group,) in tasks] == ["10", "25", "303", "4", "100"]


def test_splits_that_share_no_class_can_be_drawn_anew(data):
    data.images("images/{n}.jpg")
    for pet, split in zip(PETS, SPLITS, strict=True):
        data.write(
            f"{split}.csv", ["file,label", *(f"{n}.jpg,{pet}" for n, _, own, _ in EVERY if own == pet)]
        )
    assert data.read(*data.offered()[0])[:2] == (list(PETS), [21, 3, 6])


def test_numbers_name_the_same_classes_with_and_without_zeros(data):
    data.images(
        lambda n, label, place, **_: (
            f"Final_Training/Images/{label:05}/{n}.ppm" if place < 8 else f"Final_Test/Images/{n}.ppm"
        )
    )
    data.write(
        "GT-final_test.csv", ["Filename;ClassId", *data.filled("{n}.ppm;{label}", lambda place: place >= 8)]
    )
    assert data.read()[:2] == (["00000", "00001", "00002"], [21, 3, 6])
    for label in range(3):
        rows = [f"{10 * label + place}.ppm;{label}" for place in range(8)]
        data.write(f"Final_Training/Images/{label:05}/GT-{label:05}.csv", ["Filename;ClassId", *rows])
    assert data.read()[:2] == (["00000", "00001", "00002"], [21, 3, 6])


def test_a_folder_that_no_table_lists_is_asked_about(data):
    data.images("{pet}/{n}.jpg")
    data.write("labels.csv", ["file,class", *data.filled("{n}.jpg,{pet}")[:20]])
    assert [data.read(*each)[0] for each in data.offered()] == [["cat", "dog"], list(PETS)]


def test_a_list_cannot_put_a_test_folder_into_training_unasked(data):
    data.images(lambda n, pet, place, **_: f"{'train' if place < 8 else 'test'}/{pet}/{n}.jpg")
    data.write("train.txt", data.filled("{n}.jpg", lambda place: place > 3))
    data.write("test.txt", data.filled("{n}.jpg", lambda place: place <= 3))
    assert [data.read(*each)[1] for each in data.offered()] == [[15, 3, 12], [21, 3, 6], [21, 3, 6]]


@pytest.mark.parametrize(
    ("file", "sizes"),
    [
        (lambda n, pet, place, **_: f"{'test/' * (place > 6)}{pet}/{n}.jpg", [18, 3, 9]),
        (lambda n, pet, place, **_: f"{pet}/{'test/' * (place > 6)}{n}.jpg", [18, 3, 9]),
        (lambda n, pet, place, **_: f"train/{pet}/{n}.jpg" if place < 7 else f"test/{n}.jpg", [15, 3, 3]),
    ],
)
def test_nothing_under_a_test_folder_is_trained_on(data, file, sizes):
    data.images(file)
    assert data.read()[:2] == (list(PETS), sizes)
    assert not [scene for scene, own in data.samples().items() if "test/" in scene and own.split != "test"]


def test_a_column_that_may_hold_splits_is_asked_about(data):
    data.images("images/{n}.jpg")
    data.write(
        "meta.csv",
        ["file,label,stage", *data.filled(lambda n, pet, place, **_: f"{n}.jpg,{pet},{'AB'[place > 6]}")],
    )
    assert [data.read(*each)[1] for each in data.offered()] == [[18, 3, 9], [21, 3, 6]]


def test_each_sheet_of_a_workbook_is_a_list(data):
    data.images("{pet}/{n}.jpg")
    book = openpyxl.Workbook()
    book.active.append(["Counted in May"])
    for split, places in (("Train", range(5)), ("Test", range(5, 10))):
        sheet = book.create_sheet(split)
        for file in data.filled("{n}.jpg", places.__contains__):
            sheet.append([file])
    book.save(data.root / "splits.xlsx")
    assert data.read()[1] == [12, 3, 15]


@pytest.mark.parametrize(
    ("name", "content", "settings", "cause"),
    [
        ("labels.csv", b"", [], r"labels\.csv is empty"),
        ("labels.csv", b"file,label\n", [], r"labels\.csv is empty"),
        ("../t.csv", b"file,concepts\n0.jpg,\n1.jpg,", ["data.image_concepts={}"], "'concepts' is empty"),
        ("../t.pkl", pickle.dumps([1]), ["data.image_concepts={}"], "is a Python pickle.*CSV"),
        ("train.yaml", b"```yaml\n- 0.jpg\n```", [], "line 1: ``` is a Markdown code fence"),
        (
            "a.csv",
            b"file" + b",a" * 10_100 + b"\n0.jpg" + b",1" * 10_100,
            [],
            "has 10,101 columns, and the limit is 10,100",
        ),
    ],
    ids=range(6),
)
def test_a_bad_table_is_refused_by_its_cause(data, name, content, settings, cause):
    data.images("{pet}/{n}.jpg")
    (data.root / name).write_bytes(content)
    with pytest.raises(UserError, match=cause):
        data.read(*(each.format(data.root / name) for each in settings))
