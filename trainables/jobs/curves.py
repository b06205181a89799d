"""TensorBoard curves. Each task is an event file of its own, since object storage cannot append."""

import struct
import time
from collections.abc import Sequence

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import masked_crc32c

from datagen.storage.folder import Folder


def write_curves(folder: Folder, accuracies: Sequence[float], losses: Sequence[Sequence[float]]) -> None:
    """Add the last task: its validation accuracy by task, and its loss by epoch of the whole run."""
    task, epochs_before = len(accuracies) - 1, sum(map(len, losses[:-1]))
    points = [("val_accuracy", task, accuracies[-1])]
    points += [("loss", epoch, loss) for epoch, loss in enumerate(losses[-1], epochs_before)]
    records = []
    for tag, step, value in points:
        summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
        records.append(_record(Event(wall_time=time.time(), step=step, summary=summary).SerializeToString()))
    folder.write(f"events.out.tfevents.{task:010d}", b"".join(records))


def _record(data: bytes) -> bytes:
    length = struct.pack("<Q", len(data))
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (length, data))
