"""The JSON Schema of experiment files, for editors. Run this module to write the shipped copy again."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import search_spaces
from orchestrator.experiment.schema import Arm, Range
from trainables.registry import BUILT_IN, method_class

SHIPPED = Path(search_spaces.__file__).parent / "experiment.schema.json"
Schema = dict[str, Any]


def editor_schema() -> Schema:
    """Keys may be nested or dotted. Under `fixed` and `space` any is allowed, for methods of your own."""
    arm_keys = {key: schema for key, schema in _leaves(Arm).items() if key not in ("fixed", "space")}
    by_key: dict[str, list[Schema]] = {}
    for name in BUILT_IN:
        for key, schema in _leaves(method_class(name).Config).items():
            by_key.setdefault(key, []).append(schema)
    methods = {
        key: {"description": forms[0].get("description", ""), "anyOf": _distinct(forms)}
        for key, forms in by_key.items()
    }
    bare = {key: {"$ref": f"#/definitions/methods/{key}"} for key in methods}
    fixed = {f"fixed.{key}": reference for key, reference in bare.items()}
    space = {f"space.{key}": {"$ref": "#/definitions/axis"} for key in methods}
    keys = _forms({**bare, **arm_keys, **fixed, **space})
    for model in ("backbone", "teacher"):
        keys[model] = {"anyOf": [arm_keys[f"{model}.name"], keys[model]]}
    keys["from"] = {
        "type": "string",
        "description": "An arm whose settings and chosen config this one takes.",
    }
    keys["vary"] = {
        "type": "object",
        "description": "For each key, values that each get an arm of their own.",
    }
    for section in ("fixed", "space"):
        keys[section].update(additionalProperties=True, description=Arm.model_fields[section].description)
    for key in ("data.options", "objects.options", "objects.words", "fixed", "space", "vary"):
        keys.setdefault(key, {"type": "object"})
    loose: dict[str, Any] = {r"^(fixed|space|vary|data\.options|objects\.options|objects\.words)\.": {}}
    arm = {"type": "object", "properties": keys, "patternProperties": loose, "additionalProperties": False}
    top = {
        "description": {"type": "string"},
        "extend": {
            "type": "string",
            "description": "A built-in experiment or a file, whose settings this one changes.",
        },
        "only": {"type": "array", "items": {"type": "string"}, "description": "The inherited arms to keep."},
        "arms": {"type": "object", "additionalProperties": {"$ref": "#/definitions/arm"}},
        "smoke": {"type": "object", "description": "Settings that --smoke lays over the rest."},
        **{key: {"$ref": f"#/definitions/arm/properties/{key}"} for key in keys},
    }
    axis = {"anyOf": [{"type": "array", "minItems": 1}, Range.model_json_schema()]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A concept-orchestrator experiment",
        **arm,
        "properties": top,
        "definitions": {"arm": arm, "axis": axis, "methods": methods},
    }


def _leaves(model: type[BaseModel]) -> dict[str, Schema]:
    """The schema of each dotted key of `model`, without defaults, which depend on what a file extends."""
    whole = model.model_json_schema()

    def written_out(node: Any) -> Any:
        """The entries of a list may be sections of their own."""
        if isinstance(node, dict) and "$ref" in node:
            node = whole["$defs"][node["$ref"].rpartition("/")[2]]
        if isinstance(node, dict):
            return {key: written_out(value) for key, value in node.items()}
        return list(map(written_out, node)) if isinstance(node, list) else node

    def walk(node: Schema, prefix: str) -> Iterator[tuple[str, Schema]]:
        for name, schema in node["properties"].items():
            if references := [part["$ref"] for part in (schema, *schema.get("anyOf", ())) if "$ref" in part]:
                yield from walk(whole["$defs"][references[0].rpartition("/")[2]], f"{prefix}{name}.")
            else:
                yield (
                    prefix + name,
                    {k: written_out(value) for k, value in schema.items() if k not in ("title", "default")},
                )

    return dict(walk(whole, ""))


def _distinct(forms: list[Schema]) -> list[Schema]:
    bare = [{key: value for key, value in form.items() if key != "description"} for form in forms]
    return [form for position, form in enumerate(bare) if form not in bare[:position]]


def _forms(flat: dict[str, Schema]) -> dict[str, Schema]:
    """Each dotted key itself, and each of its prefixes as a section."""
    forms = dict(flat)
    prefixes = {key.rsplit(".", depth)[0] for key in flat for depth in range(1, key.count(".") + 1)}
    for prefix in sorted(prefixes):
        start = f"{prefix}."
        inner = {key.removeprefix(start): schema for key, schema in flat.items() if key.startswith(start)}
        section = {"type": "object", "properties": _forms(inner), "additionalProperties": False}
        forms[prefix] = {"anyOf": [flat[prefix], section]} if prefix in flat else section
    return forms


if __name__ == "__main__":
    text = json.dumps(editor_schema(), separators=(",", ":"), ensure_ascii=False)
    SHIPPED.write_text(text + "\n", encoding="utf-8")
