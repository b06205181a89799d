"""Random manifests, written in random layouts. `python -m tests.datagen.manifest.layouts 2000` tries so many."""

import csv
import io
import json
import random
import shlex
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from datagen.common.errors import UserError
from datagen.photos.readers import read_manifest
from orchestrator.commands.data_card import data_and_settings

CLASSES = (
    ("heron", "maple", "otter", "tulip", "wasp", "yak"),
    ("0", "1", "2", "3", "4", "5"),
    ("Red Fox", "Möwe", "sea-lion", "car", "train", "test tube"),
    ("class1", "class2", "class3", "class4", "class5", "class6"),
)
DOMAINS = (("ink", "oil", "photo"), ("t0", "t1", "t2"), ("Real World", "Clipart", "Art"))
SPLITS = (
    ("train", "val", "test"),
    ("Training", "Validation", "Testing"),
    ("seg_train", "seg_valid", "seg_test"),
    ("train2017", "val2017", "test2017"),
    ("gallery", "probe", "query"),
)
HEADINGS = {
    "file": ("file", "image", "path", "filename", "img"),
    "label": ("label", "class", "Category", "diagnosis", "kind"),
    "split": ("split", "Set", "stage"),
    "domain": ("domain",),
    "group": ("patient_id", "Subject"),
    "experience": ("experience",),
}
FORMATS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".yaml", ".parquet", ".xlsx")
STRAYS = {
    "README.md": "# Some data",
    ".DS_Store": "",
    "cover.png": "",
    "LICENSE.txt": "Free to use.",
    "docs/notes.txt": "Collected in spring.",
    "config.json": '{"size": 224, "classes": 4}',
    "loss.csv": "epoch,loss\n1,0.5\n2,0.4\n",
    "__MACOSX/._a.jpg": "",
}


class Sample(NamedTuple):
    label: str
    split: str
    domain: str
    group: str
    experience: str


def draw_samples(rng):
    """Each class has enough images, and enough groups, for each split in each domain."""
    labels = rng.choice(CLASSES)[: rng.randint(2, 6)]
    splits = rng.choice([["train"], ["train", "test"], ["train", "val", "test"]])
    stream = rng.choice(["", "", "domain", "experience" if len(labels) > 3 else ""])
    domains = rng.choice(DOMAINS)[: rng.randint(2, 3)] if stream == "domain" else [""]
    grouping = rng.choice(["", "", "within classes", "across classes"])
    samples = []
    for number, label in enumerate(labels):
        experience = f"task{number // 2}" if stream == "experience" else ""
        for domain in domains:
            for at, split in enumerate(splits):
                for person in range(2 if at else rng.randint(4, 5)):
                    within = number if grouping == "within classes" else ""
                    group = f"p{within}{at}{person}{domains.index(domain)}" if grouping else ""
                    samples += [Sample(label, split, domain, group, experience)] * rng.randint(2, 3)
    return samples


def write_layout(root, rng):
    """Returns each image's sample, by its path, and the settings that state how it was written."""
    samples = draw_samples(rng)
    words = dict(zip(("train", "val", "test"), rng.choice(SPLITS), strict=True))
    fields = [field for field in Sample._fields if len({getattr(own, field) for own in samples}) > 1]
    in_paths = [field for field in fields if rng.random() < 0.65]
    in_tables = [field for field in fields if field not in in_paths or rng.random() < 0.2]
    levels = [*in_paths, *rng.sample(["=images", "=raw", "=data v2", "shard"], rng.choice([0, 0, 1, 2]))]
    rng.shuffle(levels)

    def cell(sample, field):
        return words[sample.split] if field == "split" else getattr(sample, field)

    def folder(number, sample, level):
        return (
            level[1:]
            if level[0] == "="
            else f"part_{number % 2}"
            if level == "shard"
            else cell(sample, level)
        )

    truth, names = {}, rng.sample(range(10_000), len(samples))
    stem = rng.choice(["img_{:05}", "{:06}", "photo {}"])
    for number, sample in enumerate(samples):
        file = "/".join(
            [*(folder(number, sample, level) for level in levels), f"{stem.format(names[number] + 100)}.jpg"]
        )
        write(root / file, b"")
        truth[file] = sample
    stated = [f"data.layout={'/'.join(f'{{{own}}}' if own in fields else '*' for own in (*levels, ''))}"]
    stated += [f"data.splits.{split}={word}" for split, word in words.items()]
    if in_tables:
        rows = {file: {own: cell(each, own) for own in in_tables} for file, each in truth.items()}
        stated += write_tables(root, rng, rows)
    for name in rng.sample(sorted(STRAYS), rng.randint(0, 3)):
        write(root / name, STRAYS[name].encode())
    (root / "empty").mkdir(exist_ok=True)
    return truth, stated


def write_tables(root, rng, rows):
    """One table, or one for each split, or the splits as bare lists beside a table of the rest.

    Returns the settings that give its columns their roles.
    """
    fields, folder = list(next(iter(rows.values()))), rng.choice(["", "", "meta/", "lists/"])
    named = rng.choice(
        [str, str, lambda file: Path(file).name, lambda file: f"/mnt/old/{file}", lambda file: f"./{file}"]
    )
    headings = {field: rng.choice(choices) for field, choices in HEADINGS.items()}
    suffix, form = (
        rng.choice(FORMATS),
        rng.choice(["one", "by split", "bare lists"]) if "split" in fields else "one",
    )

    def table(name, files, columns):
        body = [
            [named(file), *(rows[file][own] for own in columns)] for file in rng.sample(files, len(files))
        ]
        is_headed = columns not in ([], ["label"]) or suffix not in (".txt", ".csv", ".tsv") or has_header
        write(
            root / f"{folder}{name}{suffix}",
            encoded(body, [headings[own] for own in ("file", *columns)], suffix, is_headed),
        )

    has_header, others = rng.random() < 0.5, [field for field in fields if field != "split"]
    is_bare = (
        not has_header
        and suffix in (".txt", ".csv", ".tsv")
        and (fields if form == "one" else others) == ["label"]
    )
    columns = fields if form == "one" else others
    stated = [f"data.columns.{own}={2 if is_bare else headings[own]}" for own in columns]
    if form == "one":
        table("annotations", list(rows), fields)
        return stated
    for word in sorted({row["split"] for row in rows.values()}):
        table(
            word,
            [file for file, row in rows.items() if row["split"] == word],
            others if form == "by split" else [],
        )
    if form == "bare lists" and others:
        table("annotations", list(rows), others)
    return stated


def encoded(body, header, suffix, is_headed):
    records, content = [dict(zip(header, row, strict=True)) for row in body], io.BytesIO()
    if suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), content)
    elif suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in (header, *body):
            book.active.append(row)
        book.save(content)
    elif suffix in (".json", ".jsonl"):
        return (json.dumps(records) if suffix == ".json" else "\n".join(map(json.dumps, records))).encode()
    elif suffix == ".yaml":
        columns = {name: [record[name] for record in records] for name in header}
        return yaml.dump(columns, Dumper=yaml.CSafeDumper, allow_unicode=True).encode()
    else:
        csv.writer(text := io.StringIO(), delimiter="," if suffix == ".csv" else "\t").writerows(
            [header] * is_headed + body
        )
        return text.getvalue().encode()
    return content.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def read(root, settings=(), given=None):
    """Each image's sample, by its path."""
    data, reading = data_and_settings(str(given or root), settings)
    manifest = read_manifest("folder", data.path, reading, root.parent / "downloads")
    origins = manifest.groups.origins
    return {
        (manifest.root / row.file).relative_to(root).as_posix(): Sample(
            manifest.classes.labels[row.label],
            row.split,
            row.domain,
            origins[row.file][0][1] if origins else "",
            manifest.experiences.get(row.label, ""),
        )
        for row in manifest.rows
    }


def readings_in(refusal):
    """The settings of each reading that it prints."""
    lines = (line for line in str(refusal).splitlines() if line.lstrip().startswith("--set"))
    return [shlex.split(line)[1::2] for line in lines]


def outcome(seed, root):
    """A refusal prints only the likeliest readings. Any other must follow from settings that state the layout."""
    truth, stated = write_layout(root, random.Random(seed))
    try:
        return "read" if read(root) == truth else "misread"
    except UserError as refusal:
        if any(read(root, own) == truth for own in readings_in(refusal)):
            return "printed"
    try:
        return "stated" if read(root, stated) == truth else "misread"
    except UserError:
        return "unsettled"


if __name__ == "__main__":
    seeds = {}
    for seed in range(*map(int, sys.argv[1:])):
        with TemporaryDirectory() as scratch:
            seeds[seed] = outcome(seed, Path(scratch) / "data")
    print(dict(Counter(seeds.values())))
    for kind in ("stated", "misread", "unsettled"):
        print(kind, [seed for seed, own in seeds.items() if own == kind])
