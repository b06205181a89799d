"""Where the driver leaves assignments for Ray's workers, and they leave word of how those go.

Ray shows the configs of Tune and Train, and writes them to disk. So they hold only hyperparameters, and a
worker finds all else here, with the hub's token. The actor keeps pickles, so that it need import nothing.
"""

import asyncio
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ray
from ray import cloudpickle

if TYPE_CHECKING:
    from datagen.features.backbones.hub import Access
    from orchestrator.engine.assignments import Assignment
    from trainables.jobs.progress import TaskReport

_PATIENCE_SECONDS = 1.0
"""The longest that the driver waits for news, before it looks for new work, for timeouts and for a stop."""


@dataclass(frozen=True)
class Started:
    """A worker has its resources and its libraries."""


@dataclass(frozen=True)
class Reserved:
    """Train holds this placement group. It would outlive a controller that is killed."""

    group: Any


@dataclass(frozen=True)
class Restarted:
    cause: str


@dataclass(frozen=True)
class Ended:
    failure: Exception | None


class WithdrawnError(Exception):
    """The driver no longer wants this assignment."""


class _Notices:
    def __init__(self) -> None:
        self.assignments: dict[str, bytes] = {}
        self.events: dict[str, list[bytes]] = {}
        self.unread: list[tuple[str, bytes]] = []
        self.changed = asyncio.Condition()

    async def offer(self, label: str, assignment: bytes) -> None:
        self.assignments[label], self.events[label] = assignment, []

    async def withdraw(self, label: str) -> None:
        del self.assignments[label], self.events[label]
        await self._wake()

    async def assignment(self, label: str) -> bytes | None:
        return self.assignments.get(label)

    async def post(self, label: str, event: bytes) -> None:
        if label in self.events:
            self.events[label].append(event)
            self.unread.append((label, event))
            await self._wake()

    async def count(self, label: str) -> int:
        return len(self.events.get(label, ()))

    async def after(self, label: str, seen: int) -> list[bytes] | None:
        async with self.changed:
            await self.changed.wait_for(lambda: label not in self.events or len(self.events[label]) > seen)
        return self.events[label][seen:] if label in self.events else None

    async def news(self) -> list[tuple[str, bytes]]:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS), self.changed:
                await self.changed.wait_for(lambda: self.unread)
        news, self.unread = self.unread, []
        return news

    async def _wake(self) -> None:
        async with self.changed:
            self.changed.notify_all()


class Board:
    """The driver makes one, and hands it to the workers. An assignment is known by its label."""

    def __init__(self) -> None:
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        # Its calls would crowd the trials out of the dashboard's list of tasks.
        notices: Any = ray.remote(num_cpus=0, label_selector=here, enable_task_events=False)(_Notices)
        self._actor = notices.remote()

    def close(self) -> None:
        ray.kill(self._actor)

    def offer(self, assignment: "Assignment", access: "Access") -> None:
        ray.get(self._actor.offer.remote(assignment.label, cloudpickle.dumps((assignment, access))))

    def withdraw(self, label: str) -> None:
        ray.get(self._actor.withdraw.remote(label))

    def assignment(self, label: str) -> tuple["Assignment", "Access"]:
        if (found := ray.get(self._actor.assignment.remote(label))) is None:
            raise WithdrawnError
        return cloudpickle.loads(found)

    def post(self, label: str, event: "Reserved | Started | TaskReport | Restarted | Ended") -> None:
        ray.get(self._actor.post.remote(label, cloudpickle.dumps(event)))

    def count(self, label: str) -> int:
        """Of an assignment's events so far."""
        return ray.get(self._actor.count.remote(label))

    def events(self, label: str, seen: int, work: "Future[Any]") -> Iterator[Any]:
        """An assignment's events after the first `seen`, as they come, until `work` is done."""
        while not work.done() or self.count(label) > seen:
            coming = self._actor.after.remote(label, seen).future()
            wait([coming, work], return_when=FIRST_COMPLETED)
            if coming.done() or self.count(label) > seen:
                if (events := coming.result()) is None:
                    raise WithdrawnError
                seen += len(events)
                yield from map(cloudpickle.loads, events)

    def news(self) -> Iterator[tuple[str, Any]]:
        """For the driver: all assignments' events since the last call, with their labels. It waits for one."""
        return ((label, cloudpickle.loads(event)) for label, event in ray.get(self._actor.news.remote()))
