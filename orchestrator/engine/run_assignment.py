"""An assignment's jobs in the current process, wherever that is."""

from datagen.common.errors import UserError
from orchestrator.engine.assignments import Assignment
from orchestrator.engine.failures import explained
from trainables.jobs.job import stacks
from trainables.jobs.progress import Progress
from trainables.jobs.run_job import run_stack


def work(assignment: Assignment, progress: Progress, device: str) -> None:
    """It raises only what `explained` gives."""
    for stack in stacks(assignment.jobs, assignment.resources.stack):
        try:
            run_stack(stack, assignment.resources, progress, device)
        except UserError:
            raise
        except Exception as error:
            raise explained(error, stack[0]) from error
