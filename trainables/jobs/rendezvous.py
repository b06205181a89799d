"""How the workers of one run find each other. They listen on their node's own address, and on no other."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch
import torch.distributed as dist

from datagen.common.errors import LostWorkerError, UserError


@contextmanager
def process_group(
    rank: int, size: int, address: str, device: str, leaders: Callable[[Any], Any]
) -> Iterator[None]:
    """Join the group from the node at `address`: NCCL for a GPU, else gloo. `leaders` gives rank 0's value.

    After an error the group stays open. Closing it could block, and the peers' errors would hide this one.
    """
    if interface := _interface_with(address):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
        os.environ.setdefault("NCCL_SOCKET_IFNAME", f"={interface}")
    if device != "cpu":
        torch.cuda.set_device(device)
    listener, port = None, 0
    if rank == 0:  # A store that opens its own socket listens on every interface.
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        server = socket.create_server((address if interface else "", 0), family=family)
        port, listener = server.getsockname()[1], server.detach()
    host, port = leaders((address, port))
    store = dist.TCPStore(host, port, size, is_master=rank == 0, master_listen_fd=listener)
    try:
        dist.init_process_group(
            "gloo" if device == "cpu" else "nccl", store=store, rank=rank, world_size=size
        )
        dist.all_reduce(torch.zeros(1, device=device))  # NCCL connects only when it is first used.
    except RuntimeError as error:
        if (
            device == "cpu"
            or isinstance(error, dist.DistNetworkError | dist.DistStoreError)
            or "RemoteError" in str(error)
        ):
            raise LostWorkerError(f"it lost one of its workers ({error})") from None
        raise UserError(
            f"NCCL cannot be set up on {socket.gethostname()}: {' '.join(str(error).split())[:500]} Run "
            "`orchestrator doctor`, or start the nodes with NCCL_DEBUG=INFO. --workers 1 needs no NCCL."
        ) from None
    yield
    dist.destroy_process_group()


def _interface_with(address: str) -> str | None:
    """None behind NAT, where a node is known by an address that it does not have."""
    interfaces = psutil.net_if_addrs().items()
    return next(
        (name for name, addresses in interfaces if any(each.address == address for each in addresses)), None
    )
