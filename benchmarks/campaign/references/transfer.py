"""Bands in 1-D by transfer matrices, and the sums and unions of such bands.

The pair (ψ, ψ′/m) is continuous even where the mass jumps, and one 2 × 2 matrix M(E) carries it
across a cell. Bloch's theorem is then cos ka = ½ tr M. The zeros of ψ are counted on the way, which
numbers the bands: none can be missed, however narrow it is or wherever its state lives.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from benchmarks.campaign.references.profiles import Profile

HUGE = 1e80  # a matrix this large is deep in a gap, where only its signs matter
INSIDE = 1e-11  # the phase by which we keep inside a band, as the phase is constant across a gap
MOST_DOUBLINGS = 7


def bisect(too_high, low, high, resolution):
    """Narrow the brackets (low, high) on the points at which `too_high` turns true."""
    while (high - low).max() > max(resolution, 4 * np.spacing(np.abs([low, high]).max())):
        middle = (low + high) / 2
        above = too_high(middle)
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return low, high


def phase_in_band(M, band):
    """The Bloch phase that M gives, counted from 0 at the bottom of `band` to π at its top."""
    a, b, c, d = M
    cosine, skew = (a + d) / 2, (a - d) / 2
    # These are equal as det M = 1. The first keeps its digits where a gap closes.
    sine_squared = np.where(np.abs(skew) < 1, -(skew**2) - b * c, 1 - cosine**2)
    return np.arctan2(np.sqrt(np.maximum(sine_squared, 0)), (-1.0) ** band * cosine)


def join(later, earlier):
    """The product of two transfer matrices, each given as its four entries."""
    (a, b, c, d), (e, f, g, h) = later, earlier
    upper = a * f + b * h
    first, last = a * e + b * g, c * f + d * h
    # Across a thick barrier, rounding the entries loses the fact that the determinant is 1, and
    # with it the tunnelling between equal wells. There we use that fact in place of c and g.
    np.divide(e * upper - b, f, out=first, where=np.abs(e * h) > 2)
    np.divide(d * upper - f, b, out=last, where=np.abs(a * d) > 2)
    return np.array([first, upper, c * e + d * g, last])


def product(M, zeros):
    """Join the steps' matrices (4, n_steps, n_E) in pairs until one is left, counting ψ's zeros."""
    while len(zeros) > 1:
        end = len(zeros) // 2 * 2
        joined = join(M[:, 1:end:2], M[:, 0:end:2])
        joined /= np.maximum(np.abs(joined).max(0) / HUGE, 1)
        # Two pieces together have their own zeros or one more, and the sign of M₁₂ tells which.
        count = zeros[1:end:2] + zeros[0:end:2]
        count += (joined[1] < 0) != (count & 1)
        M, zeros = np.concatenate([joined, M[:, end:]], 1), np.concatenate([count, zeros[end:]])
    return M[:, 0], zeros[0]


class Steps:
    """A cell cut into steps, each crossed by the fourth-order Magnus rule: exact in a flat layer."""

    def __init__(self, potential, mass, split):
        knots = np.sort(np.concatenate([potential.knots(), mass.knots()]))
        knots = knots[np.diff(knots, prepend=-np.inf) > 1e-12 * potential.period]
        x = np.interp(np.arange((len(knots) - 1) * split + 1) / split, range(len(knots)), knots)
        self.h = np.diff(x)[:, None]
        gauss = x[:-1, None] + self.h * (0.5 + np.array([-1, 1]) / np.sqrt(12))
        self.V, self.m = potential(gauss).T[..., None], mass(gauss).T[..., None]

    def across(self, E):
        """M (4, n_E) for the whole cell, and the number of zeros of the ψ that starts at 0."""
        (m1, m2), (u1, u2), h = self.m, 2 * (self.V - E), self.h
        # A step's matrix is the exponential of [[skew, upper], [lower, -skew]].
        upper, lower = h * (m1 + m2) / 2, h * (u1 + u2) / 2
        skew = h**2 * (m2 * u1 - m1 * u2) / np.sqrt(48)
        square = skew**2 + upper * lower
        s, decays = np.sqrt(np.abs(square)) + 1e-30, square > 0
        even, odd = np.empty_like(s), np.empty_like(s)
        growth, turn = np.minimum(s[decays], np.log(HUGE)), s[~decays]
        even[decays], odd[decays] = np.cosh(growth), np.sinh(growth)
        even[~decays], odd[~decays] = np.cos(turn), np.sin(turn)
        odd /= s
        M = np.array([even + odd * skew, odd * upper, odd * lower, even - odd * skew])
        return product(M, np.where(decays, 0, s / np.pi).astype(int))

    def edges(self, n, resolution, guess):
        """Energies just under the bottoms of the lowest n bands, and just over their tops."""
        band, phase = np.tile(np.arange(n), 2), np.repeat([INSIDE, np.pi - INSIDE], n)

        def too_high(E):
            M, zeros = self.across(E)
            return np.where(zeros == band, phase_in_band(M, band) > phase, zeros > band)

        if guess is None:
            kinetic = (np.pi * (n + 1) / self.h.sum()) ** 2 / (2 * self.m.min())
            guess = np.full(2 * n, self.V.min()), self.V.max() - self.V.min() + kinetic
        centre, spread = guess
        while too_high(centre - spread).any() or not too_high(centre + spread).all():
            spread *= 8
        low, high = bisect(too_high, centre - spread, centre + spread, resolution)
        return low[:n], high[n:]

    def levels(self, ka, bottom, top, degree, resolution):
        """The energies (n_k, n) at the phases `ka`. M is a smooth function of E, so within each
        band a polynomial stands in for it, and any number of k then cost next to nothing."""
        n, nodes = len(bottom), chebyshev.chebpts1(degree + 1)
        middle, half = (top + bottom) / 2, (top - bottom) / 2
        M, _ = self.across((middle + half * nodes[:, None]).ravel())
        values = M.reshape(4, len(nodes), n).swapaxes(0, 1).reshape(len(nodes), -1)
        series = chebyshev.chebfit(nodes, values, degree).reshape(-1, 4, 1, n)
        band, folded = np.arange(n), np.abs(np.angle(np.exp(1j * ka)))[:, None]
        phase = np.where(band % 2, np.pi - folded, folded).clip(INSIDE, np.pi - INSIDE)

        def too_high(t):
            return phase_in_band(chebyshev.chebval(t, series, tensor=False), band) > phase

        ends = np.ones_like(phase)
        t, _ = bisect(too_high, -ends, ends, resolution / half.max())
        return middle + half * t


def chain_levels(potential, mass, ka, n, goal):
    """The energies (n_k, n) of a 1-D crystal, and their doubt: the change on halving the steps."""
    if not isinstance(mass, Profile):
        mass = Profile(potential.period, constant=mass)
    resolution, coarse, best, guess = goal / 30, None, None, None
    for doubling in range(1, MOST_DOUBLINGS + 1):
        steps = Steps(potential, mass, 2**doubling)
        bottom, top = steps.edges(n, resolution, guess)
        fine = steps.levels(ka, bottom, top, 12 + 2 * doubling, resolution)
        if coarse is None:
            best, change = fine, 1000 * goal
        else:
            # Halving the steps leaves a sixteenth of the error, and we take that out too.
            before, best, change = best, fine + (fine - coarse) / 15, np.abs(fine - coarse).max()
            doubt = np.abs(best - before).max() + 2 * resolution
            if doubt < goal:
                break
        coarse, guess = fine, (np.concatenate([bottom, top]), change / 8 + resolution)
    return best, doubt


@dataclass(frozen=True)
class Separable:
    """A sum of 1-D problems, one along each lattice vector. Its energies are sums of theirs.

    With one mass the vectors are at right angles, in any frame. Otherwise the inverse mass is
    the tensor Σ e_j e_j / m_j, for unit vectors e_j along them. `shift` is a constant A.
    """

    vectors: np.ndarray
    axes: list[Profile]
    masses: list[float | Profile]
    shift: np.ndarray | float = 0.0

    def levels(self, k, n, goal):
        total, doubt = np.zeros((len(k), 1)), 0.0
        phases = self.vectors @ (k - self.shift).T
        for potential, mass, ka in zip(self.axes, self.masses, phases, strict=True):
            E, part = chain_levels(potential, mass, ka, n, goal / len(self.axes))
            total = np.sort((total[:, :, None] + E[:, None]).reshape(len(k), -1))[:, :n]
            doubt += part
        return total, doubt


@dataclass(frozen=True)
class Union:
    """Components that do not mix, in some frame. Their energies are merged."""

    parts: list[Separable]

    @property
    def vectors(self):
        return self.parts[0].vectors

    def levels(self, k, n, goal):
        energies, doubts = zip(*(part.levels(k, n, goal) for part in self.parts), strict=True)
        return np.sort(np.hstack(energies))[:, :n], max(doubts)
