"""Readers for text, YAML and JSON files as people write them. Every failure is a `UserError`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from datagen.common.errors import UserError

MAX_BYTES = 256 * 2**20
YAML = (".yaml", ".yml")
DOCUMENTS = (".json", *YAML)
MAX_DEPTH = 100
"""Levels of lists and maps in a YAML file, with aliases expanded."""
MAX_VALUES = 1_000_000
"""Values in a YAML file, with aliases expanded."""

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,1000}")
_PREFIXED_INTEGER = re.compile(r"0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_BINARY_FORMATS = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a Python pickle",
    (b"MATLAB 5", b"MATLAB 7"): "a MATLAB file",
    (b"\x93NUMPY",): "a NumPy array",
    (b"\x89HDF",): "an HDF5 file",
    (b"PK\x03\x04",): "a zip archive, such as a workbook or a file of torch or NumPy",
    (b"\xd0\xcf\x11\xe0",): "a workbook in Excel's old format",
}
"""By their first bytes."""


class NotTextError(UserError):
    """A file is in no encoding that is read."""


def read_text(path: str | Path) -> str:
    """The file's text with `\\n` line ends. Takes UTF-8 and UTF-16, with or without a byte order mark."""
    try:
        with Path(path).open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise UserError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise UserError(f"{path} is a folder. Name a file.") from None
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read ({error}). Check the path and its permissions.") from None
    if len(raw) > MAX_BYTES:
        raise UserError(f"{path} is larger than {MAX_BYTES >> 20} MB. Check that it is the right file.")
    for start, form in _BINARY_FORMATS.items():
        if raw.startswith(start):
            raise NotTextError(f"{path} is {form}, which is not read here. Save what it holds as a CSV file.")
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = "this is not UTF-8 or UTF-16"
        raise NotTextError(f"{path}, line {line}: {problem}. Save the file as UTF-8.") from None
    if "\0" in text:
        raise NotTextError(f"{path} is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass
class _Node:
    """A YAML value with its line, and its size and height once aliases are expanded."""

    value: Any
    line: int
    children: dict[Any, tuple[int, "_Node"]] = field(default_factory=dict)
    """Key or index to the line that it stands on and its value."""
    size: int = 1
    height: int = 0

    def plain(self) -> Any:
        """A fresh copy as lists and dicts, so that changing one use of an anchor never changes another."""
        if self.value is list:
            return [child.plain() for _, child in self.children.values()]
        if self.value is dict:
            return {key: child.plain() for key, (_, child) in self.children.items()}
        return self.value


@dataclass(frozen=True)
class Document:
    """A parsed YAML file that remembers where its values stand."""

    data: Any
    path: Path
    _root: _Node = field(default_factory=lambda: _Node(None, 1), repr=False, compare=False)

    def where(self, *keys: str | int) -> str:
        """`file, line N` for the value at `keys`, or for the nearest enclosing value that exists."""
        line, node = self._root.line, self._root
        for key in keys:
            if key not in node.children:
                break
            line, node = node.children[key]
        return f"{self.path}, line {line}"


def _resolve(text: str) -> Any:
    """The value of an unquoted scalar under the core schema of YAML 1.2."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _PREFIXED_INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return text


class _Composer:
    """Builds nodes from the parser's events, refusing too much depth or expansion before it is built.

    `ruamel.yaml` would refuse a tab at the end of a line, read the name `2020_01` as a number, and take 17 times as
    long over a concept file.
    """

    def __init__(self, text: str, name: str, strings: bool) -> None:
        self.events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self.name = name
        self.strings = strings
        self.anchors: dict[str, _Node] = {}

    def error(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.name}, line {line}: {problem}")

    def document(self) -> _Node:
        root = None
        try:
            for event in self.events:
                if isinstance(event, yaml.NodeEvent):
                    node = self.node(event, 0)
                    if root is None:
                        root = node
                    elif node.value not in (None, ""):
                        raise self.error(node.line, "a second document starts here. Remove the `---`.")
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            start = error.context_mark
            context = f" {error.context} from line {start.line + 1}" if error.context and start else ""
            fix = "Check brackets, quotes and indentation (plain spaces, not tabs or no-break spaces)."
            raise self.error(line, f"invalid YAML: {error.problem}{context}. {fix}") from None
        except (yaml.YAMLError, ValueError) as error:
            problem = str(error).partition("\n")[0]
            raise UserError(f"{self.name}: invalid YAML: {problem}. Remove that character.") from None
        return root or _Node(None, 1)

    def node(self, event: Any, depth: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(line, f"*{event.anchor} needs a complete &{event.anchor} above it.")
            node = self.anchors[str(event.anchor)]
            self.check_depth(line, depth + node.height)
            return node
        self.check_depth(line, depth)
        if event.tag is not None and event.tag not in _CORE_TAGS:
            raise self.error(line, f"the tag {event.tag} is not supported. Remove it, or quote the value.")
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.tag.endswith(":str") if event.tag else bool(event.style)
            node = _Node(event.value if self.strings or is_text else _resolve(event.value), line)
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = self.sequence(line, depth) if is_list else self.mapping(line, depth)
            node.size += sum(child.size for _, child in node.children.values())
            node.height = 1 + max((child.height for _, child in node.children.values()), default=0)
            if node.size > MAX_VALUES:
                raise self.error(line, f"this expands to over {MAX_VALUES:,} values. Use fewer aliases.")
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def check_depth(self, line: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(line, f"values are nested more than {MAX_DEPTH} deep. Flatten them.")

    def sequence(self, line: int, depth: int) -> _Node:
        node = _Node(list, line)
        numbers: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            child = self.node(event, depth + 1)
            node.children[len(node.children)] = (event.start_mark.line + 1, child)
            numbers += (
                [event] if isinstance(event, yaml.ScalarEvent) and type(child.value) in (int, float) else []
            )
        self.check_commas(numbers)
        return node

    def check_commas(self, numbers: list[Any]) -> None:
        """`[0,003, 0,01]` is valid YAML for four numbers, which its writer did not mean."""
        runs: list[list[Any]] = []
        for number in numbers:
            if runs and runs[-1][-1].end_mark.index + 1 == number.start_mark.index:
                runs[-1].append(number)
            else:
                runs.append([number])
        lines = [run[0].start_mark.line for run in runs]
        for run, line in zip(runs, lines, strict=True):
            if not all(re.fullmatch(r"-?[0-9]+(e[-+]?[0-9]+)?", each.value) for each in run):
                continue
            is_padded = any(re.match(r"0[0-9]", each.value) for each in run[1:])
            if is_padded or (len(run) == 2 and lines.count(line) > 1):
                raise self.comma_error(line + 1, ",".join(each.value for each in run))

    def comma_error(self, line: int, written: str) -> UserError:
        fix = (
            "Write a decimal point and no thousands separator, and put a space after a comma between numbers."
        )
        return self.error(line, f"`{written}` looks like a number with a decimal comma. {fix}")

    def mapping(self, line: int, depth: int) -> _Node:
        entries: dict[str, tuple[int, _Node]] = {}
        merged: dict[str, tuple[int, _Node]] = {}
        last: Any = None
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            at = (start := event.start_mark).line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self.error(at, "a key must be a name, not a list, map or alias. Quote it.")
            key = event.value
            if event.anchor:
                self.anchors[event.anchor] = _Node(key, at)
            if key.isdecimal() and last and last.end_mark.index + 1 == start.index:
                raise self.comma_error(at, f"{last.value},{key}")
            value = self.node(last := next(self.events), depth + 1)
            last = (
                last
                if type(value.value) is int and isinstance(last, yaml.ScalarEvent) and key[:1].isalpha()
                else None
            )
            if key == "<<" and not event.style:
                merged |= {name: entry for name, entry in self.bases(at, value).items() if name not in merged}
            elif key in entries:
                raise self.error(at, f"duplicate key {key!r} (first on line {entries[key][0]}). Remove one.")
            else:
                entries[key] = (at, value)
        return _Node(dict, line, merged | entries)

    def bases(self, line: int, value: _Node) -> dict[str, tuple[int, _Node]]:
        """The entries that `<<: value` merges in. Of several maps, the first to have a key wins."""
        entries: dict[str, tuple[int, _Node]] = {}
        bases = [node for _, node in value.children.values()] if value.value is list else [value]
        for base in bases:
            if base.value is not dict:
                raise self.error(line, "`<<` merges maps only. Write `<<: *anchor`.")
            entries |= {name: entry for name, entry in base.children.items() if name not in entries}
        return entries


def read_yaml(path: str | Path, *, strings: bool = False) -> Document:
    """Parses YAML 1.2, so `1e-3` is a float and `no` a string. An empty file gives `None`.

    Map keys are always strings; with `strings`, so is every other scalar.
    """
    root = _Composer(_checked_for_fences(read_text(path), path), str(path), strings).document()
    return Document(root.plain(), Path(path), root)


def _checked_for_fences(text: str, path: str | Path) -> str:
    if fence := re.search(r"^```", text, re.MULTILINE):
        line = text.count("\n", 0, fence.start()) + 1
        raise UserError(
            f"{path}, line {line}: ``` is a Markdown code fence. Keep only what stands within it."
        )
    return text


def parse_value(text: str) -> Any:
    """One YAML 1.2 value from a command line, such as `1e-3`, `true` or `[1, 2]`."""
    return _Composer(text, f"the value {text!r}", strings=False).document().plain()


def read_json(path: str | Path) -> Any:
    """Parses JSON. A key that appears twice in one object is an error."""
    text = _checked_for_fences(read_text(path), path)

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            key, line = _repeated_json_key(text)
            raise UserError(f"{path}, line {line}: duplicate key {key!r}. Remove one.")
        return result

    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        fix = "Check commas, brackets and double quotes."
        raise UserError(f"{path}, line {error.lineno}: invalid JSON: {error.msg}. {fix}") from None
    except (RecursionError, ValueError):
        raise UserError(f"{path}: a value is nested too deep or is too long. Simplify it.") from None


def read_document(path: Path) -> Any:
    """JSON, or YAML with every scalar as text, by the file's suffix."""
    return read_yaml(path, strings=True).data if path.suffix.lower() in YAML else read_json(path)


def is_text(value: object) -> bool:
    """JSON can spell half of a surrogate pair, which no tokenizer or file takes."""
    return isinstance(value, str) and not any("\ud800" <= letter <= "\udfff" for letter in value)


def _repeated_json_key(text: str) -> tuple[str, int]:
    """The first repeated key and its line, in JSON that is valid up to there."""
    objects: list[set[str]] = []
    for token in re.finditer(r'("(?:[^"\\]|\\.)*")(\s*:)?|[{}]', text):
        if token[0] == "{":
            objects.append(set())
        elif token[0] == "}":
            objects.pop()
        elif token[2]:
            key = json.loads(token[1])
            if key in objects[-1]:
                return key, text.count("\n", 0, token.start()) + 1
            objects[-1].add(key)
    raise AssertionError("the JSON parser saw a repeated key")


def what_is_wrong(value: object) -> str | None:
    """Why a refused value of a YAML file is not what it looks like to its writer, with the fix."""
    if value is None:
        return "is empty. Give it a value, or remove it"
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]+(,[0-9]+)+(e[-+]?[0-9]+)?", value):
        return f"is {value}, with a decimal comma. Write a decimal point and no thousands separator"
    return None
