"""A run's losses by epoch. Epochs count from 1, and go on counting from one task to the next."""

from collections.abc import Mapping, Sequence


def loss_curves(
    losses: Sequence[Sequence[float]], task: int, terms: Mapping[str, Sequence[float | None]]
) -> dict[str, list[tuple[int, float]]]:
    """The points of `loss` and of each `loss/TERM` in one task. `losses` has every task's, up to that one."""
    first_epoch = 1 + sum(map(len, losses[:task]))
    curves = {"loss": losses[task], **{f"loss/{name}": values for name, values in terms.items()}}
    return {
        tag: [(epoch, value) for epoch, value in enumerate(values, first_epoch) if value is not None]
        for tag, values in curves.items()
    }
