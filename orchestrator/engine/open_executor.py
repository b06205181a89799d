"""From a command's flags to its executor."""

from collections.abc import Callable

from datagen.common.errors import UserError
from orchestrator.engine.cluster.capacity import will_embed
from orchestrator.engine.executor import Executor
from orchestrator.engine.in_process import InProcess
from orchestrator.engine.on_ray import ClusterRay, EmbeddedRay


def open_executor(name: str, address: str | None, in_process: bool, say: Callable[[str], None]) -> Executor:
    """It starts nothing yet."""
    if not in_process:
        return (EmbeddedRay if will_embed(address) else ClusterRay)(name, address, say)
    if address not in (None, "local"):
        raise UserError("--in-process uses no Ray, so it cannot use --address. Leave one out.")
    return InProcess(name)
