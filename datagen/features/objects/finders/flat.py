"""Dividing a blob of exactly flat colours. Two objects differ even where their colours differ by one level."""

import numpy as np
from scipy import ndimage

EIGHT_WAYS = np.ones((3, 3), bool)
SPECK = 4
"""Fewer pixels are no object."""
_MOST_COLOURS = 12
_BLOCK = np.ones((2, 2), bool)


def flat_parts(pixels: np.ndarray, blob: np.ndarray, background: np.ndarray) -> list[np.ndarray] | None:
    """The masks of a blob's patches of one colour. None if it has too many colours to be flat.

    A colour is a patch's if it fills a block. Other pixels are edges, and go to the nearest colour.
    """
    inside = pixels[blob]
    if len(inside) < SPECK:
        return []
    if (inside == inside[0]).all():
        return [blob]
    codes = pixels.astype(np.int32) @ [1 << 16, 1 << 8, 1]
    present, firsts, counts = np.unique(codes[blob], return_index=True, return_counts=True)
    if len(present) > _MOST_COLOURS:
        return None
    commonest, *others = np.argsort(-counts, kind="stable")
    filling = [at for at in others if _fills_a_block(blob & (codes == present[at]))]
    colours = inside[firsts[[commonest, *filling]]]
    nearest = np.argmin(
        [np.square(pixels - colour.astype(np.int32)).sum(2) for colour in (*colours, background)], axis=0
    )
    masks: list[np.ndarray] = []
    for index in range(len(colours)):
        parts, count = ndimage.label(blob & (nearest == index), EIGHT_WAYS)
        masks += filter(_fills_a_block, (parts == part for part in range(1, count + 1)))
    return masks


def _fills_a_block(mask: np.ndarray) -> bool:
    return bool(ndimage.binary_erosion(mask, _BLOCK).any())
