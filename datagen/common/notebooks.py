"""A class or function of a notebook or a script, as a module that workers and later programs can import."""

import ast
import builtins
import importlib
import inspect
import linecache
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.common.plugins import is_ours, search_also, written_modules

_DEFINITIONS = (ast.ClassDef, ast.FunctionDef)


def importable_name(defined: Any) -> str:
    """`module:Name`. One that no module offers is first written out, with the definitions and values it uses."""
    if _is_importable(defined):
        _note_import_root(defined.__module__)
        return f"{defined.__module__}:{defined.__name__}"
    module = _Module()
    module.add(defined.__name__, defined)
    text = "\n\n\n".join(module.statements) + "\n"
    name = f"notebook_{content_key(text)}"
    file = written_modules() / name / f"{name}.py"
    if not (file.is_file() and file.read_text(encoding="utf-8") == text):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        importlib.invalidate_caches()
    return f"{name}:{defined.__name__}"


def _is_importable(defined: Any) -> bool:
    module = sys.modules.get(getattr(defined, "__module__", None) or "__main__")
    is_there = getattr(module, getattr(defined, "__name__", ""), None) is defined
    return is_there and module is not sys.modules["__main__"]


def _note_import_root(module: str) -> None:
    """Workers also need the folder from which a module that is not installed was imported."""
    file = Path(getattr(sys.modules[module], "__file__", None) or sys.prefix).absolute()
    if not (is_ours(module) or any(map(file.is_relative_to, (sys.prefix, sys.base_prefix)))):
        search_also([file.parents[module.count(".") + (file.name == "__init__.py")]])


class _Module:
    def __init__(self) -> None:
        self.statements: list[str] = []
        self._named: set[str] = set()

    def add(self, name: str, value: Any) -> None:
        """After all that it needs."""
        if name in self._named:
            return
        self._named.add(name)
        if isinstance(value, ModuleType):
            _note_import_root(value.__name__)
            self.statements.append(f"import {value.__name__} as {name}")
        elif callable(value) and _is_importable(value):
            _note_import_root(value.__module__)
            self.statements.append(f"from {value.__module__} import {value.__name__} as {name}")
        elif isinstance(value, type | FunctionType) and value.__name__ != "<lambda>":
            self._define(name, value)
        else:
            self.statements.append(_as_import(name, value) or f"{name} = {_literal(name, value)}")

    def _define(self, name: str, defined: Any) -> None:
        source, scope = ast.unparse(_definition(defined)), _scope(defined)
        for used in dict.fromkeys(_global_names(symtable.symtable(source, "", "exec"))):
            if used in scope and scope[used] is not getattr(builtins, used, builtins):
                self.add(used, scope[used])
        self.statements += [source, *([f"{name} = {defined.__name__}"] if name != defined.__name__ else [])]


def _literal(name: str, value: Any) -> str:
    with suppress(ValueError, SyntaxError):
        if type(value).__module__ == "builtins" and ast.literal_eval(repr(value)) == value:
            return repr(value)
    raise UserError(
        f"Your class uses `{name}`, a {type(value).__name__} from outside it, which workers and saved models would "
        "lack. Build it inside the class, or make it a value of its `Config`."
    )


def _as_import(name: str, value: Any) -> str | None:
    """For what a library offers under that name and is no definition, such as `PositiveInt`."""
    if type(value).__module__ == "builtins" and not callable(value):
        return None
    for home in ("typing", "pydantic", "torch", "torch.nn.functional", "trainables"):
        if getattr(sys.modules.get(home), name, None) is value:
            return f"from {home} import {name}"
    return None


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (
        symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()
    )
    for child in table.get_children():
        yield from _global_names(child)


def _functions(defined: Any) -> list[FunctionType]:
    """Those that are written in it."""
    members = list(vars(defined).values()) if isinstance(defined, type) else [defined]
    members = [each.__func__ if isinstance(each, staticmethod | classmethod) else each for each in members]
    functions = [inspect.unwrap(each) for each in members if isinstance(each, FunctionType)]
    return [each for each in functions if each.__code__.co_qualname.startswith(defined.__qualname__)]


def _scope(defined: Any) -> dict[str, Any]:
    """What the names in its source stand for now."""
    scope = dict(vars(sys.modules.get(defined.__module__) or sys.modules["__main__"]))
    for function in _functions(defined):
        scope |= function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    if isinstance(defined, type):  # One that is defined in a function may use others from there.
        parts = [each for each in (*defined.__bases__, *vars(defined).values()) if isinstance(each, type)]
        scope |= {
            each.__name__: each for each in parts if each.__name__ not in scope or not _is_importable(each)
        }
    return scope


def _definition(defined: Any) -> ast.stmt:
    """A notebook may hold several of its name. Its functions know in which they stand, and else it is the last."""
    if functions := _functions(defined):
        code = functions[0].__code__
        sources, line = [_text_of(code.co_filename)], code.co_firstlineno
    else:
        module = vars(sys.modules[defined.__module__])
        sources, line = module.get("_ih") or [_text_of(module.get("__file__", ""))], None  # IPython's cells.
    for source in reversed(sources):
        with suppress(SyntaxError):
            nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, _DEFINITIONS)]
            for node in sorted(nodes, key=lambda node: -node.lineno):
                first = min(each.lineno for each in (node, *node.decorator_list))
                if node.name == defined.__name__ and (
                    line is None or first <= line <= (node.end_lineno or line)
                ):
                    return node
    raise UserError(
        f"Python has not kept the source of {defined.__name__}, which workers and saved models need. "
        "Define it in a notebook or a .py file."
    )


def _text_of(file: str) -> str:
    """Of a file, a notebook's cell, or the program of `python -c`."""
    is_command = sys.argv[:1] == ["-c"] and "-c" in sys.orig_argv
    return "".join(linecache.getlines(file)) or (
        sys.orig_argv[sys.orig_argv.index("-c") + 1] if is_command else ""
    )
