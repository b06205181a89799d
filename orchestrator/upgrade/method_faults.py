"""The faults that built-in methods had in earlier releases."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from orchestrator.run_folder.layout import Entry

if TYPE_CHECKING:
    from orchestrator.plan.arm import ArmPlan


def method_faults(entry: Entry, plan: "ArmPlan | None") -> Iterator[str]:
    yield from ()
