"""What an object finder says about one image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Found:
    """The objects of one image, as a finder gives them and a view gets them."""

    boxes: "np.ndarray"
    """[objects, 4] Left, top, right and bottom, in pixels."""
    masks: "Sequence[np.ndarray] | None" = None
    """Each object's silhouette, as booleans of the image's shape or of its box's. A view gets the latter."""
    background: "np.ndarray | None" = None
    """[height, width, 3] The image as it would be without the objects, if the finder can tell."""
    is_paper: bool = False
    """Whether the background is a photographed white sheet, so that its colour is that of the light."""

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def windows(self) -> list[Window]:
        """For a view: the boxes, as indices of the image's pixels."""
        return [(slice(top, bottom), slice(left, right)) for left, top, right, bottom in self.boxes.tolist()]
