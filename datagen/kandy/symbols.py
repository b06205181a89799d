"""The `symbol` column of the public format: a scene as a Python literal. It is parsed, never evaluated."""

import ast
import warnings

from datagen.errors import UserError
from datagen.kandy.scene import Leaf, Node, Scene

_MAX_CHARACTERS = 200_000
_MAX_DEPTH = 32
_EXAMPLE = "{'stack': [{'shape': 'circle', 'color': 'red', 'size': 'small'}]}"


def parse_symbol(text: str, where: str) -> Scene:
    """`where` opens the message of an error."""
    try:
        if len(text) > _MAX_CHARACTERS:
            raise ValueError(f"it is longer than {_MAX_CHARACTERS:,} characters")
        with warnings.catch_warnings(action="ignore"):
            return _scene(ast.parse(text.strip(), mode="eval").body, _MAX_DEPTH)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error) or "it is nested too deeply"
        raise UserError(f"{where}: `symbol` is no scene ({cause}). Write it as {_EXAMPLE}.") from None


def _scene(node: ast.expr, depth: int) -> Scene:
    if not depth:
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    if not isinstance(node, ast.Dict):
        raise ValueError("a map was expected")
    fields = {_word(key): value for key, value in zip(node.keys, node.values, strict=True)}
    if set(Leaf._fields) <= set(fields):
        return Leaf(*(_word(fields[name]) for name in Leaf._fields))
    if len(fields) != 1 or not isinstance(children := next(iter(fields.values())), ast.List):
        raise ValueError("a map has `shape`, `color` and `size`, or one operator with a list")
    return Node(next(iter(fields)), tuple(_scene(child, depth - 1) for child in children.elts))


def _word(node: ast.expr | None) -> str:
    """A string, which the public generator writes as `np.str_('red')` under NumPy 2."""
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "str_" and len(node.args) == 1:
        node = node.args[0]
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        raise ValueError("a name in quotes was expected")
    return node.value.strip().lower()
