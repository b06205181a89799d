"""Where a module lies and what its code is, found without importing it."""

import ast
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("datagen", "trainables", "orchestrator")


def places_of(module: str, path: list[str] | None = None) -> list[Path]:
    """The folders and files that importing `module` would go through. Nothing is imported."""
    places: list[Path] = []
    for name in module.split("."):
        try:
            spec = find_spec(name) if path is None else PathFinder.find_spec(name, path)
        except ValueError:  # An empty name, or the running script.
            spec = None
        if spec is None:
            break
        path = list(spec.submodule_search_locations or ())
        places += map(Path, [*path, *filter(None, [spec.origin])])
    return places


def file_of(module: str, root: Path) -> Path | None:
    path = root.joinpath(*module.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


def source_files(module: str) -> dict[str, bytes]:
    """By path, its file and those that it imports from the same folder. An installed module gives none."""
    if is_ours(module) or not (places := places_of(module)) or "site-packages" in places[0].parts:
        return {}
    root, code, seen = places[0].parent, dict[str, str](), set[str]()
    waiting = {module}
    while waiting:  # Importing a module also runs the packages around it, and what those import.
        collect_code(name := waiting.pop(), root, code)
        seen.add(name)
        waiting |= {each.rpartition(".")[0] for each in (name, *code) if "." in each} - seen
    files = filter(None, (file_of(name, root) for name in code))
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}


def collect_code(module: str, root: Path, code: dict[str, str]) -> None:
    """Put into `code` that of `module` under `root`, and of the modules that it imports from its package."""
    if (file := file_of(module, root)) is None or module in code or is_ours(module):
        return
    tree = ast.parse(file.read_bytes())
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    code[module] = ast.unparse(tree)
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    loose_script = not package and "site-packages" not in root.parts
    for imported in _imports(tree, package):
        if loose_script or imported.partition(".")[0] == module.partition(".")[0]:
            collect_code(imported, root, code)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            module = ".".join(filter(None, [*parents, node.module]))
            if module:
                yield module
                yield from (f"{module}.{alias.name}" for alias in node.names)
