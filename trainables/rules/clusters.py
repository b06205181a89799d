"""The concepts of one view of objects: clusters that a valley of low density separates."""

from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

MOST_CONCEPTS = 16
"""Of one view."""
_PIECES = 20
_LEAST_MEMBERS = 3
_DEEPEST_SADDLE = 0.4
_STEPS = np.linspace(-0.25, 1.25, 25)


def find_clusters(points: np.ndarray, resolution: float | np.ndarray) -> np.ndarray:
    """[n] The cluster of each of `points` [n, d], or -1 for a stray. Nothing finer than `resolution` is told apart.

    Ward's method cuts the points into small pieces. The two nearest without a valley between them are joined,
    until there are no such two. With a resolution for each point, the coarser piece's counts.
    """
    if len(points) < 2 * _LEAST_MEMBERS:
        return np.zeros(len(points), int)
    pieces = fcluster(linkage(points, "ward"), _PIECES, "maxclust")
    members = {int(piece): points[pieces == piece] for piece in np.unique(pieces)}
    centres = {piece: rows.mean(0) for piece, rows in members.items()}
    coarse = np.broadcast_to(resolution, len(points))
    apart: set[tuple[int, int]] = set()
    while pairs := [pair for pair in combinations(members, 2) if pair not in apart]:
        gaps = cdist(*[list(centres.values())] * 2).tolist()
        place = {piece: position for position, piece in enumerate(centres)}
        for first, second in sorted(pairs, key=lambda pair: gaps[place[pair[0]]][place[pair[1]]]):
            finest = max(coarse[pieces == first].mean(), coarse[pieces == second].mean())
            if _has_valley(members[first], members[second], finest):
                apart.add((first, second))
                continue
            pieces[pieces == second] = first
            members[first] = np.concatenate([members[first], members.pop(second)])
            centres[first] = members[first].mean(0)
            del centres[second]
            apart = {pair for pair in apart if first not in pair and second not in pair}
            break
    return _numbered(pieces, members)


def _numbered(pieces: np.ndarray, members: dict[int, np.ndarray]) -> np.ndarray:
    """[n] The pieces' numbers from the largest down, and -1 for those that are too small or too many."""
    largest = sorted(members, key=lambda piece: -len(members[piece]))[:MOST_CONCEPTS]
    least = min(max(_LEAST_MEMBERS, len(pieces) / 100), len(members[largest[0]]))
    clusters = np.full(len(pieces), -1)
    for number, piece in enumerate(piece for piece in largest if len(members[piece]) >= least):
        clusters[pieces == piece] = number
    return clusters


def _has_valley(first: np.ndarray, second: np.ndarray, resolution: float) -> bool:
    """Whether the density on the line from one centre to the other falls far below both of its peaks."""
    start = first.mean(0)
    direction = second.mean(0) - start
    if (length := float(np.linalg.norm(direction))) < 3 * resolution:
        return False
    along = [(points - start) @ direction / length**2 for points in (first, second)]
    # A few points leave gaps by chance, so they are smoothed more.
    spread = max(float(part.std()) * (0.5 + 2 / len(part) ** 0.5) / 2 for part in along)
    width = max(resolution / length, spread)
    density = np.exp(-0.5 * ((_STEPS[:, None] - np.concatenate(along)) / width) ** 2).sum(1)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    between = (_STEPS > 0) & (_STEPS < 1)
    return bool((density < _DEEPEST_SADDLE * peaks)[between].any())


def update_centres(
    centres: np.ndarray, points: np.ndarray, is_old: np.ndarray, resolution: float | np.ndarray
) -> np.ndarray:
    """`centres` [k, d] moved to their clusters among `points`, and then the centres of any new clusters.

    A concept follows the cluster that most of its replayed points (`is_old`) are in, or else one that it lies in.
    With neither, it stays where it is. So its row means the same from task to task.
    """
    clusters = find_clusters(points, resolution)
    found = [points[clusters == number] for number in range(clusters.max(initial=-1) + 1)]
    means = np.array([cluster.mean(0) for cluster in found]).reshape(-1, points.shape[1])
    if not len(centres) or not found:
        return np.concatenate([centres, means])
    reach = [3 * max(float(np.min(resolution)), float(np.sqrt(cluster.var(0).sum()))) for cluster in found]
    nearest, claims = cdist(points, centres).argmin(1), np.full(len(centres), -1)
    for concept, distances in enumerate(cdist(centres, means)):
        votes = clusters[is_old & (nearest == concept) & (clusters >= 0)]
        if len(votes) >= _LEAST_MEMBERS:
            claims[concept] = np.bincount(votes).argmax()
        elif distances.min() < reach[distances.argmin()]:
            claims[concept] = distances.argmin()
    moved = centres.copy()
    for concept, claim in enumerate(claims):
        if claim >= 0 and (claims == claim).sum() == 1:
            moved[concept] = means[claim]
    new = [number for number in range(len(found)) if number not in claims]
    return np.concatenate([moved, means[new]])[:MOST_CONCEPTS]
