"""Images and features in files of arrays, and data that a program holds."""

import io
import pickle
import struct

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import Compose, Normalize, ToTensor

from datagen.common.errors import UserError
from datagen.manifest.arrays import as_file
from datagen.manifest.in_memory import stored

RNG = np.random.default_rng(0)
FEATURES, LABELS = RNG.normal(size=(24, 5)).astype(np.float32), np.arange(24) % 2
PIXELS = RNG.integers(0, 256, (24, 8, 6, 3), dtype=np.uint8)
SPLIT = np.repeat(["train", "val", "test"], [16, 4, 4])


def saved(build, name="f.npz", **arrays):
    np.savez(build.root / name, **arrays)
    return build.root / name


def samples(source):
    return [own for index in range(len(source.describe().groups)) for own in source.read_group(index).samples]


def pixels_of(sample):
    return np.asarray(Image.open(io.BytesIO(sample.image)))


@pytest.mark.parametrize("suffix", [".npz", ".safetensors", ".parquet"])
def test_features_with_all_that_may_go_with_them(build, suffix):
    concepts = np.stack([LABELS, 1 - LABELS, np.full(24, -1)], 1).astype(np.int8)
    arrays = {
        "features": FEATURES,
        "labels": LABELS,
        "split": SPLIT,
        "group": np.arange(24) // 4,
        "concepts": concepts,
    }
    names = {
        "class_names": np.array(["zebra", "ant"]),
        "concept_names": np.array(["small", "Striped", "wet"]),
    }
    (file := build.root / f"f{suffix}").write_bytes(as_file(arrays | names, suffix))
    description = (source := build.source("folder", file)).describe()
    assert (description.groups, description.features) == (["zebra", "ant"], 5)
    assert description.class_concepts == {"zebra": ["Striped"], "ant": ["small"]}
    assert sorted(map(len, description.census.ties)) == [4] * 6
    for sample in samples(source):
        row = int(sample.scene)
        assert (sample.image, sample.label, sample.split) == (FEATURES[row].tobytes(), row % 2, SPLIT[row])
        assert sample.concepts == tuple(concepts[row])


def test_features_as_other_programs_save_them(build):
    rounded = torch.from_numpy(FEATURES).bfloat16()
    clean = build.source("folder", saved(build, features=rounded.float().numpy(), labels=LABELS)).describe()
    safetensors.torch.save_file(
        {"features": rounded, "labels": torch.from_numpy(LABELS)}, build.root / "a.safetensors"
    )
    wide = pd.DataFrame(rounded.double().numpy()).rename(columns=str).assign(label=LABELS)
    wide.to_parquet(build.root / "b.parquet")
    pd.DataFrame({"embedding": rounded.tolist(), "label": LABELS.astype(str)}).to_parquet(
        build.root / "c.parquet"
    )
    saved(build, "d.npz", X=np.asfortranarray(rounded.double().numpy()), y=LABELS[:, None].astype(float))
    saved(build, "e.npz", features=rounded.float().numpy(), labels=np.eye(2)[LABELS])
    for name in ("a.safetensors", "b.parquet", "c.parquet", "d.npz", "e.npz"):
        assert build.source("folder", build.root / name).describe().fingerprint == clean.fingerprint


def with_nan(values):
    return np.where(np.arange(24)[:, None] == 7, np.nan, values)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"features": with_nan(FEATURES)}, "`features` has NaN in row 7"),
        ({"features": FEATURES.astype(float) * 1e300}, "beyond float32"),
        ({"features": PIXELS}, r"`features` is uint8 \[24, 8, 6, 3\]"),
        ({"labels": LABELS[:20]}, "`features` has 24 rows, and `labels` has 20"),
        ({"labels": np.array(["a", None] * 12)}, "`labels` is a pickle"),
        ({"labels": LABELS + 0.5}, "row 0 of `labels` is 0.5"),
        ({"labels": np.ones((24, 3))}, "`labels` has 3 values a row"),
        ({"labels": LABELS + 1, "class_names": ["a", "b"]}, "goes up to 2, and `class_names` has 2"),
        (
            {"split": ["a"] * 16 + ["b"] * 8},
            "'a' is no split(.|\n)*data.splits.train=a --set data.splits.test=b",
        ),
        ({"test_idx": [1, 2]}, "`idx` is named after the split test"),
        ({"is_test": LABELS}, "`is` is named after the split test"),
        ({"concepts": FEATURES}, "with 1, 0, or NaN"),
        ({"split": SPLIT, "group": LABELS}, "both belong to '0'"),
    ],
)
def test_bad_arrays_are_refused(build, changes, cause):
    with pytest.raises(UserError, match=rf"f\.npz.*{cause}"):
        build.source("folder", saved(build, **{"features": FEATURES, "labels": LABELS, **changes})).describe()


@pytest.mark.parametrize("suffix", [".npz", ".safetensors", ".parquet"])
def test_a_cut_file_is_refused(build, suffix):
    (file := build.root / f"f{suffix}").write_bytes(
        as_file({"features": FEATURES, "labels": LABELS}, suffix)[:300]
    )
    with pytest.raises(UserError, match="Save it again"):
        build.source("folder", file).describe()


def test_rows_of_unequal_length_are_refused(build):
    pd.DataFrame({"features": [[1.0, 2.0], [3.0]], "label": [0, 1]}).to_parquet(build.root / "f.parquet")
    with pytest.raises(UserError, match="row 1 of `features` has 1 numbers, and row 0 has 2"):
        build.source("folder", build.root / "f.parquet").describe()


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., 0], PIXELS.transpose(0, 3, 1, 2) / 255])
def test_images_under_medmnists_keys(build, pixels):
    arrays = {f"{split}_images": pixels[split == SPLIT] for split in set(SPLIT)}
    arrays |= {f"{split}_labels": LABELS[split == SPLIT, None] for split in set(SPLIT)}
    (build.root / "data").mkdir()
    found = samples(build.source("folder", saved(build, "data/leaves.npz", **arrays).parent))
    wanted = PIXELS if pixels.ndim == 4 else pixels
    assert sorted((own.split, own.label, pixels_of(own).tobytes()) for own in found) == sorted(
        zip(SPLIT, LABELS, (own.tobytes() for own in wanted), strict=True)
    )


@pytest.mark.parametrize("path", ["{}", "torchvision:FashionMNIST:{}"])
def test_torchvisions_own_sets(build, path):
    (raw := build.root / "data/FashionMNIST/raw").mkdir(parents=True)
    for split, rows in (("train", slice(20)), ("t10k", slice(20, 24))):
        images, labels = PIXELS[rows, ..., 0], (2 * LABELS[rows]).astype(np.uint8)
        (raw / f"{split}-images-idx3-ubyte").write_bytes(
            struct.pack(">4i", 2051, *images.shape) + images.tobytes()
        )
        (raw / f"{split}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2i", 2049, len(labels)) + labels.tobytes()
        )
    source = build.source("folder", path.format(build.root / "data"))
    assert source.describe().groups == ["T-shirt/top", "Pullover"] and source.describe().is_benchmark
    tested = {pixels_of(own)[..., 0].tobytes() for own in samples(source) if own.split == "test"}
    assert tested == {own.tobytes() for own in PIXELS[20:, ..., 0]}


def test_cifar10s_batches(build):
    (folder := build.root / "cifar-10-batches-py").mkdir()
    for name in (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"):
        batch = {b"data": RNG.integers(0, 256, (2, 3072), dtype=np.uint8), b"labels": [0, 1]}
        (folder / name).write_bytes(pickle.dumps(batch))
    (folder / "batches.meta").write_bytes(pickle.dumps({b"label_names": [b"ship", b"frog"]}))
    source = build.source("folder", folder)
    assert source.describe().groups == ["ship", "frog"] and build.sizes(source, 1) == [4, 1, 1]


def test_a_programs_features_in_any_form_are_one_data_set(build):
    x, y = torch.from_numpy(FEATURES), torch.from_numpy(LABELS)
    forms = [
        (FEATURES, LABELS),
        (x.requires_grad_(), y),
        {"features": FEATURES, "labels": LABELS.tolist()},
        TensorDataset(x, y),
        pd.DataFrame({"features": list(FEATURES), "label": LABELS}),
        pd.DataFrame(FEATURES).assign(label=LABELS),
    ]
    files = [stored(data, build.root / "given") for data in forms]
    assert len({build.source("folder", file).describe().fingerprint for file in files}) == 1
    assert stored(forms[0], build.root / "given") == files[0]


def test_a_programs_images_keep_their_pixels_names_and_splits(build, monkeypatch):
    root = build.folders("p", {"Zebra": 6, "ant": 6})
    folder = ImageFolder(root, ToTensor())
    parts = {"train": Subset(folder, [0, 1, 2, 3, 6, 7, 8, 9]), "test": Subset(folder, [4, 5, 10, 11])}
    source = build.source("folder", stored(parts, build.root / "given"))
    assert source.describe().groups == ["Zebra", "ant"]
    tested = {pixels_of(own).tobytes() for own in samples(source) if (own.split, own.label) == ("test", 1)}
    assert tested == {Image.open(root / f"ant/{number}.png").tobytes() for number in (4, 5)}
    monkeypatch.chdir(root)
    frame = pd.DataFrame(
        [(f"{name}/{at}.png", name) for name in ("ant", "Zebra") for at in range(6)],
        columns=["path", "label"],
    )
    of_frame, of_folder = (
        build.source("folder", path).describe() for path in (stored(frame, build.root / "given"), root)
    )
    assert of_frame.fingerprint == of_folder.fingerprint


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (
            lambda root: ImageFolder(root, Compose([ToTensor(), Normalize(0.5, 0.2)])),
            "leave out any `Normalize`",
        ),
        (lambda root: DataLoader(ImageFolder(root)), "cannot be a DataLoader"),
        (lambda root: [1, 2], "An item of `data`"),
        (lambda root: ([[1.0, 2.0], [3.0]], [0, 1]), "unequal lengths"),
    ],
)
def test_a_programs_bad_data_is_refused(build, make, cause):
    with pytest.raises(UserError, match=cause):
        stored(make(build.folders("p", {"a": 1, "b": 1})), build.root / "given")
    assert not list((build.root / "given").iterdir())
