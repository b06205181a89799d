"""An assignment's jobs in the current process, wherever that is."""

from datagen.common.errors import UserError
from orchestrator.executors.assignments import Assignment
from orchestrator.executors.failures import explained
from trainables.jobs.entry import run_stack
from trainables.jobs.job import stacks
from trainables.jobs.progress import Progress


def work(assignment: Assignment, progress: Progress, device: str) -> None:
    """It raises only what `explained` gives."""
    for stack in stacks(assignment.jobs, assignment.resources.stack):
        try:
            run_stack(stack, assignment.resources, progress, device)
        except UserError:
            raise
        except Exception as error:
            raise explained(error, stack[0]) from error
