"""The docstrings of fields, which Python does not keep."""

import ast
import inspect
from itertools import pairwise
from typing import Any


def documented(owner: Any) -> dict[str, str]:
    """The strings that follow assignments in a class or module, by the name that is assigned."""
    tree: Any = ast.parse(inspect.getsource(owner))
    found = {}
    for statement, after in pairwise(tree.body[0].body if inspect.isclass(owner) else tree.body):
        if isinstance(statement, ast.AnnAssign | ast.Assign) and isinstance(after, ast.Expr):
            target = statement.target if isinstance(statement, ast.AnnAssign) else statement.targets[0]
            found[ast.unparse(target)] = inspect.cleandoc(ast.literal_eval(after.value))
    return found
