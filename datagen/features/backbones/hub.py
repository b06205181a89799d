"""Find a model's revision and files: in the Hugging Face cache, on the hub, in a folder or as a class."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr

from datagen.common.errors import UserError, suggest
from datagen.common.keys import content_key
from datagen.common.plugins import load
from datagen.features.backbones.spec import NO_MODEL

if TYPE_CHECKING:
    from huggingface_hub import CachedRepoInfo

_TIMEOUT_SECONDS = 10
_COMMIT = re.compile(r"[0-9a-f]{40}")
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_WEIGHTS = (("model.safetensors", "model-*.safetensors"), ("pytorch_model.bin", "pytorch_model-*.bin"))
"""The name of a single file and of its shards, for each format in order of preference."""
PROCESSORS = ("preprocessor_config.json", "processor_config.json")
_CONFIGS = ("config.json", *PROCESSORS)
TOKENIZERS = ("tokenizer.json", "vocab.*", "*.model")
_SETTINGS = ("tokenizer_config.json", "generation_config.json", "chat_template.*")
_EXTRAS = (*_SETTINGS, "merges.txt", "*tokens*.json")
_USUAL_BYTES = 200_000_000
"""Taken for a model whose size the hub does not give."""


@dataclass(frozen=True)
class ModelRef:
    """One exact version of a model."""

    name: str
    revision: str
    """A commit on the hub, or a hash of a folder's files or of a class's source."""
    cached: bool
    """Whether it can be loaded without a download."""
    download_bytes: int | None
    """What `fetch` will download: 0 when cached, None when the hub does not say."""


class Access:
    """The secret part of a driver's access to the hub, for the workers that load models.

    Ray writes the fields and texts of what it is given into logs and metadata, and a `SecretStr` shows in neither.
    """

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = {name: SecretStr(value) for name, value in variables.items()}

    @classmethod
    def here(cls) -> "Access":
        from huggingface_hub import get_token

        found = {"HF_TOKEN": get_token(), "HF_ENDPOINT": os.environ.get("HF_ENDPOINT")}
        return cls({name: value for name, value in found.items() if value})

    def grant(self) -> None:
        """Call it before the hub's library is imported, which reads the endpoint once."""
        if os.environ.get("HF_ENDPOINT") and "HF_ENDPOINT" not in self._variables:
            return  # This node has a hub of its own, for which the driver's token was not issued.
        os.environ.update({name: secret.get_secret_value() for name, secret in self._variables.items()})


def resolve(name: str) -> ModelRef:
    """Pin `name` to a revision without downloading it. The hub is asked only if the cache lacks the model."""
    if name in NO_MODEL:
        return ModelRef(name, name, True, 0)
    if folder := _local_folder(name):
        return ModelRef(name, _folder_revision(folder), True, 0)
    if is_class_name(name):
        return ModelRef(name, _source_revision(name), True, 0)
    if snapshot := next(filter(_is_complete, _snapshots(name)), None):
        return ModelRef(name, snapshot.name, True, 0)
    revision, sizes = _ask_hub(name, None)
    missing = [sizes[file] for file in _needed(name, sizes) if not _cached(name, file, revision)]
    return ModelRef(name, revision, not missing, None if None in missing else sum(filter(None, missing)))


def model_files(ref: ModelRef) -> list[Path]:
    """The files that loading the model reads, downloaded if need be."""
    folder = fetch(ref)
    return [folder / name for name in _needed(ref.name, _files_in(folder))]


def weight_bytes(ref: ModelRef) -> int:
    """Roughly, and without a download. 0 for a backbone without files."""
    if ref.name in NO_MODEL or is_class_name(ref.name):
        return 0
    if not ref.cached:
        return _USUAL_BYTES if ref.download_bytes is None else ref.download_bytes
    return sum(file.stat().st_size for file in model_files(ref))


def check_revision(name: str, revision: str) -> None:
    """Refuse a local model or class that has changed. A model on the hub is fetched by its revision."""
    if (
        name not in NO_MODEL
        and (_local_folder(name) or is_class_name(name))
        and resolve(name).revision != revision
    ):
        raise UserError(
            f"The backbone {name} has changed since this model was trained. Restore it, or train again."
        )


def fetch(ref: ModelRef, *, weights: bool = True, needing: Sequence[str] = ()) -> Path:
    """The folder with the model's config, tokenizer and weights, downloading what is missing but no code.

    With `weights=False`, only the config files are sure to be there. Another program may have cached the model
    for one of its towers alone, so the hub is also asked when no file matches a pattern of `needing`.
    """
    if folder := _local_folder(ref.name):
        return folder
    if ref.name in NO_MODEL or is_class_name(ref.name):
        raise UserError(f"{ref.name!r} has no model files. Give a Hugging Face name or a model folder.")
    if snapshot := _snapshot(ref.name, ref.revision):
        is_timm = "architecture" in read_json(snapshot / "config.json")
        prepared = is_timm or not needing or _matching(_files_in(snapshot), *needing)
        if prepared and (_is_complete(snapshot) or (not weights and _is_described(snapshot))):
            return snapshot

    from huggingface_hub import hf_hub_download

    revision, sizes = _ask_hub(ref.name, ref.revision)
    files = [file for file in _needed(ref.name, sizes) if weights or file in _CONFIGS]
    with _explained(ref.name):  # In turn, since `snapshot_download` could finish the weights before the rest.
        paths = [hf_hub_download(ref.name, file, revision=revision) for file in files]
    return Path(paths[0]).parent


def read_json(path: Path) -> dict:
    """One of a model's JSON files, or an empty dictionary if the model has no such file."""
    try:
        content = json.loads(path.read_bytes()) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path} ({error}). Save or download the model again.") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} does not hold a JSON object. Save or download the model again.")
    return content


def _local_folder(name: str) -> Path | None:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder.absolute()
    if _HUB_NAME.fullmatch(name) or is_class_name(name) or name in NO_MODEL:
        return None
    raise UserError(
        f"The model {name!r} is not a folder. Give a folder with config.json and the weights, a Hugging Face "
        "name such as 'timm/resnet50.a1_in1k', or 'package.module:Name'."
    )


def _folder_revision(folder: Path) -> str:
    digests = {}
    try:
        for file in _needed(str(folder), _files_in(folder)):
            with (folder / file).open("rb") as stream:
                digests[file] = hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read the model in {folder} ({error}). Check its permissions.") from error
    return content_key(digests)


def _files_in(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("*") if path.is_file()]


def _matching(files: Iterable[str], *patterns: str) -> list[str]:
    return sorted(file for file in files if "/" not in file and any(fnmatch(file, p) for p in patterns))


def _needed(name: str, available: Iterable[str]) -> list[str]:
    """The files to load, with the weights last: a snapshot that has those is then whole."""
    files = list(available)
    if "config.json" in files:
        small = _matching(files, *TOKENIZERS, *_EXTRAS, *PROCESSORS)
        for single, shards in _WEIGHTS:
            if single in files:
                return [*small, "config.json", single]
            if f"{single}.index.json" in files:
                return [*small, "config.json", f"{single}.index.json", *_matching(files, shards)]
    raise UserError(
        f"The model {name!r} needs config.json and weights (model.safetensors or pytorch_model.bin), but "
        "lacks one of them. Choose a model saved by timm or by transformers' `save_pretrained`."
    )


def _cached(name: str, file: str, revision: str | None) -> Path | None:
    """Without a revision, that of the main branch."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, file, revision=revision)
    return Path(found) if isinstance(found, str) else None


def _snapshot(name: str, revision: str | None) -> Path | None:
    config = _cached(name, "config.json", revision)
    return config.parent if config else None


def _cached_models() -> "dict[str, CachedRepoInfo]":
    from huggingface_hub import CacheNotFound, constants, scan_cache_dir

    try:
        return {
            repo.repo_id: repo
            for repo in scan_cache_dir(constants.HF_HUB_CACHE).repos
            if repo.repo_type == "model"
        }
    except CacheNotFound:
        return {}


def _snapshots(name: str) -> Iterator[Path]:
    """The main branch first, then newest first: a download by commit does not record the branch."""
    if main := _snapshot(name, None):
        yield main
    if repo := _cached_models().get(name):
        yield from (
            each.snapshot_path for each in sorted(repo.revisions, key=lambda each: -each.last_modified)
        )


def _is_described(snapshot: Path) -> bool:
    """Whether the config is there, with what says how to prepare the input.

    transformers caches a model without its processor or tokenizer. timm keeps everything in the config.
    """
    files = _files_in(snapshot)
    prepares = bool(_matching(files, *PROCESSORS, *TOKENIZERS))
    return "config.json" in files and (prepares or "architecture" in read_json(snapshot / "config.json"))


def _is_complete(snapshot: Path) -> bool:
    def has_weights(single: str) -> bool:
        shards = read_json(snapshot / f"{single}.index.json").get("weight_map", {}).values()
        return all((snapshot / file).is_file() for file in set(shards) or {single})

    return _is_described(snapshot) and any(has_weights(single) for single, _ in _WEIGHTS)


def _ask_hub(name: str, revision: str | None) -> tuple[str, dict[str, int | None]]:
    """The commit, and the size of each of its files."""
    from huggingface_hub import HfApi, constants

    # The variable is read on import, which may have happened already.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    with _explained(name):
        api = HfApi()
        info = api.model_info(name, revision=revision, files_metadata=True, timeout=_TIMEOUT_SECONDS)
        if info.gated:
            api.auth_check(name)
    if not _COMMIT.fullmatch(info.sha or ""):
        raise UserError(f"The hub gave no revision for the model {name!r}. Check HF_ENDPOINT.")
    return str(info.sha), {file.rfilename: file.size for file in info.siblings or ()}


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Turn a failed request into a `UserError`."""
    from huggingface_hub import errors

    folder_fix = "or give a local model folder in place of the name"
    try:
        yield
    except errors.GatedRepoError as error:
        raise UserError(
            f"The model {name!r} is gated. Accept its terms on its Hugging Face page, then run "
            "`hf auth login` or set HF_TOKEN."
        ) from error
    except errors.OfflineModeIsEnabled as error:
        raise UserError(
            f"The model {name!r} is not in the Hugging Face cache, and HF_HUB_OFFLINE forbids a download. "
            f"Unset it, {folder_fix}.{_nearest_cached(name)}"
        ) from error
    except Exception as error:  # The HTTP library, and so its exceptions, differ between its versions.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise UserError(
                f"The model {name!r} is no folder, and the Hugging Face hub does not have it or refuses it. "
                "Check the name (timm's begin with 'timm/'); for a private model, run `hf auth login`."
                + _nearest_cached(name)
            ) from error
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(
            f"Cannot download the model {name!r} ({reason}). Check the network, and that the Hugging Face "
            f"cache (HF_HOME) is writable and has room, {folder_fix}.{_nearest_cached(name)}"
        ) from error


def _nearest_cached(name: str) -> str:
    sentence = suggest(name, sorted(_cached_models().keys() - {name}))
    return f" {sentence}" if sentence.startswith("Did") else ""


def is_class_name(name: str) -> bool:
    """Whether `name` has the form `package.module:Name`. `encoders.UserEncoder` gives the contract."""
    return re.fullmatch(r"\w+(\.\w+)*:\w+", name) is not None


def import_class(name: str) -> type:
    """Import `package.module:Name`, or raise `UserError`."""
    if not isinstance(found := load(name), type):
        raise UserError(f"The backbone {name!r} is not a class. Name a subclass of torch.nn.Module.")
    return found


def _source_revision(name: str) -> str:
    """A hash of the files that define the class and its bases, other than torch's."""
    modules = dict.fromkeys(base.__module__ for base in import_class(name).__mro__)
    files = [getattr(sys.modules[m], "__file__", None) for m in modules if m.partition(".")[0] != "torch"]
    return content_key([hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files if file])
