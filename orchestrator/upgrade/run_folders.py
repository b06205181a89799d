"""A run folder that any release wrote, with today's records."""

from pathlib import Path

from datagen.common.records import Json
from datagen.protocol.source import FlawKind
from datagen.storage.folder import Folder
from orchestrator.run_folder.layout import RunFolder, Upgrades
from orchestrator.run_folder.run_json import FORMAT

_FLAWS: dict[str, FlawKind] = {
    "The classes are imbalanced": "imbalanced",
    "Tasks whose training labels are imbalanced": "imbalanced",
    "Tasks with only one label": "one_label",
    "Images with a copy in another split": "copies_across_splits",
    "Images with a copy": "copies",
    "Classes with identical concept lists": "identical_concepts",
}
"""Format 2 had sentences. This is how each kind began."""


def open_run(location: str | Path | Folder) -> RunFolder:
    """It reads nothing yet, and the folder need not exist."""
    return RunFolder(Folder(location), UPGRADES)


def _run_json(record: Json) -> Json:
    if record["format"] == FORMAT:
        return record
    arms = {
        section: {name: _arm(arm, record["format"]) for name, arm in record.get(section, {}).items()}
        for section in ("arms", "replacements")
    }
    return {**record, **arms, "format": FORMAT}


def _arm(arm: Json, format: int) -> Json:
    """It keeps its `format` until a sweep has found it free of `faults`."""
    arm = {"true_rules": None, **arm, "format": format, "spec": _settings(arm["spec"])}
    if format == 1 or arm["code"] is None:
        # Its keys hashed the text of our modules, so nothing tells which versions those were.
        arm.update(format=1, code=None, stored={"key": "", "keyed": []})
    if card := arm.get("card"):
        arm["card"] = {**card, "flaws": list(map(_flaw, card["flaws"]))}
    if replaces := arm.get("replaces"):
        arm["replaces"] = {"stage": replaces["from"], "paths": replaces["paths"]}
    return arm


def _settings(spec: Json) -> Json:
    """With the keys that readers of a run use, and with the cropping that its features had."""
    backbone = {"processor": False, "tune": 0, **spec["backbone"]}
    return {
        "objects": None,
        "show_validation": False,
        **spec,
        "backbone": {"crop": not backbone["processor"], **backbone},
        "data": {"shots": None, "folds": None, **spec["data"]},
    }


def _flaw(text: str) -> Json:
    return {
        "kind": next((kind for start, kind in _FLAWS.items() if text.startswith(start)), "other"),
        "text": text,
    }


def _search_json(search: Json) -> Json:
    """Trials had no number, and in format 1 no folder."""
    trials = [{"number": number, "run": None, **trial} for number, trial in enumerate(search["trials"])]
    return {**search, "trials": trials}


def tracked_json(sent: Json) -> Json:
    """`tracked.json` had only the finished runs, at its top."""
    return sent if "finished" in sent else {"finished": sent}


UPGRADES = Upgrades(_run_json, _search_json)
