"""TensorBoard curves. Each task is an event file of its own, since object storage cannot append."""

import struct
import time
from collections.abc import Mapping, Sequence

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import masked_crc32c

from datagen.storage.folder import Folder
from trainables.jobs.loss_curves import loss_curves


def write_curves(
    folder: Folder,
    accuracies: Sequence[float],
    losses: Sequence[Sequence[float]],
    terms: Mapping[str, Sequence[float | None]],
) -> None:
    """Add the last task: its validation accuracy by task, and its loss and `terms` by epoch of the whole run."""
    task = len(accuracies) - 1
    points = [("val_accuracy", task + 1, accuracies[-1])]
    for tag, curve in loss_curves(losses, task, terms).items():
        points += [(tag, epoch, value) for epoch, value in curve]
    records = []
    for tag, step, value in points:
        summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
        records.append(_record(Event(wall_time=time.time(), step=step, summary=summary).SerializeToString()))
    folder.write(f"events.out.tfevents.{task:010d}", b"".join(records))


def _record(data: bytes) -> bytes:
    length = struct.pack("<Q", len(data))
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (length, data))
