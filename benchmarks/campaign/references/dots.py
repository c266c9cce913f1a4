"""Round wells so far apart that each band is a level of one well, from Bessel functions."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import jv, kve

SCAN = 400  # energies at which to look for a change of sign; a dot here has only a few levels
NEIGHBOURS = 12


def bound_levels(d, radius, barrier, inner, outer):
    """Every level of a disc or ball with V = 0 and the mass `inner`, in a barrier of mass `outer`."""

    def mismatch(E, turns):
        """Zero where ψ and ψ′/m both join up, for the angular momentum `turns`."""
        q, kappa = np.sqrt(2 * inner * E), np.sqrt(2 * outer * (barrier - E))
        order, x, y = turns + d / 2 - 1, q * radius, kappa * radius
        slope_inside = turns * jv(order, x) - x * jv(order + 1, x)
        slope_outside = turns - y * kve(order + 1, y) / kve(order, y)
        return slope_inside / inner - slope_outside * jv(order, x) / outer

    levels, E = [], barrier * np.linspace(1e-6, 1 - 1e-6, SCAN)
    for turns in range(int(radius * np.sqrt(2 * max(inner, outer) * barrier)) + 1):
        copies = 2 * turns + 1 if d == 3 else min(turns + 1, 2)
        for i in np.flatnonzero(np.diff(np.sign(mismatch(E, turns)))):
            levels += copies * [brentq(mismatch, E[i], E[i + 1], (turns,))]
    return np.sort(levels)


@dataclass(frozen=True)
class Dots:
    """One dot in each cell. No lattice point is nearer than the shortest of `vectors`."""

    vectors: np.ndarray
    radius: float
    barrier: float
    inner: float
    outer: float

    def levels(self, k, n, goal):
        E = bound_levels(len(self.vectors), self.radius, self.barrier, self.inner, self.outer)[:n]
        # The doubt is the hopping, which is less than the binding energy times the decay.
        binding = self.barrier - E[n - 1]
        gap = np.linalg.norm(self.vectors, axis=1).min() - 2 * self.radius
        doubt = NEIGHBOURS * binding * np.exp(-np.sqrt(2 * self.outer * binding) * gap)
        return np.tile(E, (len(k), 1)), doubt
