"""Random numbers, cells and tolerances, and the rule that keeps a hostile crystal fair."""

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.stats import special_ortho_group

from benchmarks.campaign.references.profiles import Profile

# A fair problem can be solved inside this cutoff, in units of 1 / (the cell's size). It holds
# about 1300, 3200 and 2100 waves, where the solvers' default limits are 4000, 40000 and 8000.
FAIR_CUTOFF = {1: 4000, 2: 200, 3: 50}
FAIR_MARGIN = 3  # between the error that is left at that cutoff, and the tolerance
DEFAULT_TOL = 1e-3  # of ħ²/mL², which the solvers take when given none
DEFAULT_SHARE = 0.25  # of the crystals for which that is fair are left to it


def spread(rng, low, high, size=None):
    """Numbers that are even on a log scale."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def whole(rng, low, high):
    """A whole number from `low` to `high`, more often a small one."""
    return int(spread(rng, low, high + 1))


def pick(rng, *options):
    return options[rng.integers(len(options))]


def phase(rng):
    return np.exp(2j * np.pi * rng.random())


def rotation(rng, d):
    """A frame: half of the time the usual one."""
    return special_ortho_group.rvs(d, random_state=rng) if d > 1 and pick(rng, 0, 1) else np.eye(d)


def oblique_cell(rng, d, skew=0.7):
    """Lattice vectors of volume 1, at no special angles."""
    sides = spread(rng, 0.7, 1.4, d)
    shear = np.eye(d) + np.tril(rng.uniform(-skew, skew, (d, d)), -1)
    return shear * sides / sides.prod() ** (1 / d) @ rotation(rng, d)


def ripple(rng, period, strength=8.0):
    """A mild profile with no symmetry."""
    waves = [(m, strength * rng.uniform(0.1, 1) * phase(rng) / (m * period**2)) for m in (1, 2)]
    return Profile(period, waves=tuple(waves))


def boxed_states(profile, n, points):
    """Rough levels and states of one cell between walls at V's highest point, and V there."""
    V, h = profile.samples(points), profile.period / points
    V = np.roll(V, -V.argmax())
    hopping = np.full(points - 1, -0.5 / h**2)
    E, states = eigh_tridiagonal(V + 1 / h**2, hopping, select="i", select_range=(0, n - 1))
    return E, states, V


def left_beyond(profile, n, cutoff):
    """About how much the waves beyond `cutoff` lower the first n levels, by second order."""
    points = 2 ** int(np.log2(cutoff * profile.period) + 2)
    _, states, V = boxed_states(profile, n, points)
    G = 2 * np.pi * np.fft.rfftfreq(points, profile.period / points)
    power = np.abs(np.fft.rfft((V - V[0])[:, None] * states, axis=0, norm="ortho")) ** 2
    return (4 / G[cutoff < G] ** 2 @ power[cutoff < G]).max()


def cell_size(axes):
    return np.prod([profile.period for profile in axes]) ** (1 / len(axes))


def fair_tol(rng, axes, n_bands, tightest=None):
    """A tolerance from a wide range, raised if plane waves could not meet it; or the default."""
    d, size = len(axes), cell_size(axes)
    n = int(np.ceil(n_bands ** (1 / d))) + (d > 1)
    least = FAIR_MARGIN * sum(left_beyond(profile, n, FAIR_CUTOFF[d] / size) for profile in axes)
    tol = spread(rng, tightest or {1: 1e-5, 2: 3e-4, 3: 3e-3}[d], 3e-2)
    if rng.random() < DEFAULT_SHARE and d < 3 and least < DEFAULT_TOL / size**2:
        return None
    return float(f"{max(tol, least):.2g}")
