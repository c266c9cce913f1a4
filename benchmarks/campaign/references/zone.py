"""The Brillouin zone, and the wave vectors at which a result is judged."""

import numpy as np
from scipy.spatial import HalfspaceIntersection

NEAR = 3  # steps along each reciprocal vector: enough to find the zone of a moderately skewed cell
RANDOM_K = {1: 200, 2: 24, 3: 16}
EDGE_K = 8


def reciprocal(vectors):
    return 2 * np.pi * np.linalg.inv(vectors).T


def box(reach):
    """All the rows of whole numbers m with |m_j| ≤ reach_j."""
    reach = np.asarray(reach, dtype=int)
    return np.indices(2 * reach + 1).reshape(len(reach), -1).T - reach


def near_points(vectors):
    """The reciprocal lattice points round the origin, without it."""
    steps = box([NEAR] * len(vectors))
    return steps[steps.any(1)] @ reciprocal(vectors)


def fold(vectors, k):
    """The equivalents of `k` (n, d) in the first zone."""
    b = reciprocal(vectors)
    k = k - np.rint(k @ np.linalg.inv(b)) @ b
    G = box([NEAR] * len(b)) @ b
    return k - G[np.linalg.norm(k[:, None] - G, axis=-1).argmin(1)]


def corners(vectors):
    if len(vectors) == 1:
        return reciprocal(vectors) * [[0.5], [-0.5]]
    G = near_points(vectors)
    size = np.linalg.norm(G, axis=1).min()
    G = G / size
    planes = np.column_stack([G, -(G**2).sum(1) / 2])
    points = HalfspaceIntersection(planes, np.zeros(len(vectors))).intersections
    return size * points[np.unique(points.round(6), axis=0, return_index=True)[1]]


def trial_k(vectors, rng):
    """Γ, the zone's corners, points on its edge, and random k of both signs in and beyond it.

    The first twenty or so hold some of each sort, for a solver that is too slow to be asked for all.
    """
    d, G = len(vectors), near_points(vectors)
    tips = rng.permutation(corners(vectors))
    inside = rng.uniform(-1, 1, (RANDOM_K[d], d)) @ reciprocal(vectors)
    if d == 1:
        return np.concatenate([np.zeros((1, 1)), tips, inside])

    def outreach(k):
        """1 on the zone's edge, and less inside."""
        return (2 * k @ G.T / (G**2).sum(1)).max(1)

    faces = rng.permutation(G[outreach(G / 2) < 1 + 1e-9] / 2)[:EDGE_K]
    rays = rng.normal(size=(EDGE_K, d))
    edge = rays / outreach(rays)[:, None]
    sorts = [tips, inside, faces, edge]
    return np.concatenate([np.zeros((1, d)), *(k[:5] for k in sorts), *(k[5:] for k in sorts)])
