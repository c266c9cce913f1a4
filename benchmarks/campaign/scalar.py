"""Crystals with one component, one mass and no vector potential.

Each kind is a function of a random generator and the dimension. Wells are about 1 apart.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

import bloch_nb as bn
from benchmarks.campaign.case import Case, in_form, typed
from benchmarks.campaign.chance import (
    boxed_states,
    fair_tol,
    oblique_cell,
    phase,
    pick,
    ripple,
    rotation,
    spread,
    whole,
)
from benchmarks.campaign.references import KINETIC
from benchmarks.campaign.references.dense import Dense
from benchmarks.campaign.references.dots import Dots, bound_levels
from benchmarks.campaign.references.fields import Gaussians, Series
from benchmarks.campaign.references.profiles import Profile
from benchmarks.campaign.references.transfer import Separable
from benchmarks.campaign.references.zone import reciprocal

ARRAY_SIZES = {1: (12, 200), 2: (8, 48), 3: (6, 14)}
MOST_BANDS = {1: 12, 2: 10, 3: 5}


def separable(rng, note, axes, form, n_bands=None, size=None, units=("atomic", 1.0, 1.0)):
    """The crystal that is a sum of `axes`, typed in `form`. `units` is (name, length, mass)."""
    d, (name, length, mass) = len(axes), units
    n_bands, size = n_bands or whole(rng, 1, MOST_BANDS[d]), size or whole(rng, *ARRAY_SIZES[d])
    vectors = np.diag([profile.period for profile in axes]) @ rotation(rng, d)
    tol = fair_tol(rng, in_form(form, vectors, axes, size)[1], n_bands)

    energy = KINETIC[name] / (mass * length**2)
    vectors, axes = length * vectors, [profile.scaled(length, energy) for profile in axes]
    potential, true = in_form(form, vectors, axes, size)
    cell = vectors.copy()
    if form == "function" and d > 1:  # the same lattice, by vectors that are not the shortest
        cell[1] += rng.integers(-2, 3) * cell[0]
    return Case(
        f"{note}, {form}",
        lambda: bn.Crystal(cell, potential(), mass, name),
        lambda: Separable(vectors, true, [mass / KINETIC[name]] * d),
        n_bands,
        tol and tol * energy,
    )


def row_of_wells(rng, count, narrowest, strongest):
    """Wells and a few barriers in a row: alike, nearly alike, or all different."""
    disorder = pick(rng, 0, 1e-3, 0.03, 0.3)
    width, strength = spread(rng, narrowest, 0.2), spread(rng, 0.3, strongest)
    wells = []
    for site in range(count):
        sigma = max(width * np.exp(disorder * rng.normal()), narrowest)
        height = -strength / sigma**2 * np.exp(disorder * rng.normal())
        wells.append((site + 0.3 + disorder * rng.uniform(-1, 1), height, sigma))
    centre, height, sigma = wells[odd := rng.integers(count)]
    wells[odd] = (centre, height * pick(rng, -0.5, 0.9, 1.02, 1.3), sigma)
    return Profile(float(count), tuple(wells))


def many_wells(rng, d):
    counts = [whole(rng, *{1: (5, 32), 2: (2, 5), 3: (2, 2)}[d]) for _ in range(d)]
    narrowest, strongest = {1: (0.03, 2.5), 2: (0.11, 1.2), 3: (0.18, 0.6)}[d]
    axes = [row_of_wells(rng, count, narrowest, strongest) for count in counts]
    total = int(np.prod(counts))
    n_bands = min(pick(rng, 1, 2, total // 2, total, total + 1), {1: 24, 2: 12, 3: 8}[d])
    form = pick(rng, "built-in", "built-in", "function")
    return separable(rng, f"{total} wells", axes, form, n_bands)


def lone_levels(wells):
    """The two lowest levels of Gaussians (height, width) that share a site."""
    return boxed_states(Profile(1.6, tuple((0.8, *well) for well in wells)), 2, 2048)[0]


def cage(barrier, width, level):
    """A barrier (height, width), and in it a well of `width` that is deep enough to hold `level`."""

    def excess(depth):
        return lone_levels([barrier, (-depth, width)])[0] - level

    return [barrier, (-brentq(excess, 0, 1e6, rtol=1e-4), width)]


def caged_row(rng, count, narrowest):
    """Open wells, one cage that hides a wanted state, and decoys: deeper cages that bind less.

    Returns the profile, and how many bands reach the hidden state.
    """
    open_well = (-spread(rng, 80, 250), rng.uniform(0.08, 0.13))
    ground, excited = lone_levels([open_well])
    width = narrowest * rng.uniform(1.25, 1.6)
    barrier = (rng.uniform(0.15, 0.45) / width**2, width * rng.uniform(2.5, 3.6))
    n_open = rng.integers(1, max(count - 1, 2))
    hides_ground = pick(rng, True, False)
    gap = min(excited, 0) - ground
    level = ground + gap * (-spread(rng, 0.005, 0.3) if hides_ground else rng.uniform(0.05, 0.6))
    decoy = cage(barrier, narrowest, level + gap * rng.uniform(0.05, 0.3))
    sites = [cage(barrier, width, level), *[[open_well]] * n_open, *[decoy] * (count - n_open - 1)]
    places = rng.permutation(count) + rng.uniform(0.4, 0.6, count)
    wells = [(x, *well) for x, site in zip(places, sites, strict=True) for well in site]
    return Profile(float(count), tuple(wells)), 1 if hides_ground else int(n_open) + 1


def caged(rng, d):
    count = whole(rng, *{1: (3, 12), 2: (2, 4), 3: (2, 2)}[d])
    narrowest = spread(rng, *{1: (0.008, 0.02), 2: (0.016, 0.024), 3: (0.028, 0.034)}[d])
    row, needed = caged_row(rng, count, narrowest)
    sides = [ripple(rng, rng.uniform(0.15, 0.25), 0.5) for _ in range(d - 1)]
    note = f"{count} sites, {'the ground' if needed == 1 else 'an excited'} state in a cage"
    form = pick(rng, "built-in", "built-in", "function")
    return separable(rng, note, [row, *sides], form, needed + pick(rng, 0, 0, 1, 3))


def slabs(rng, d, period=1.0):
    """One to four steps up or down. In 1-D they may be very thin, and high to match."""
    rows = []
    for _ in range(whole(rng, 1, {1: 4, 2: 2, 3: 1}[d])):
        width = spread(rng, {1: 0.004, 2: 0.06, 3: 0.25}[d], 0.6)
        height = pick(rng, -1, -1, 1) * spread(rng, 1, {1: 80, 2: 15, 3: 6}[d]) / width
        rows.append((period * rng.random(), height / period**2, period * width))
    return Profile(period, slabs=tuple(rows))


def steps(rng, d):
    axes = [slabs(rng, d, rng.uniform(0.7, 1.4)) for _ in range(d)]
    return separable(rng, "steps", axes, pick(rng, "function", "built-in" if d == 1 else "pixels"))


def arrays(rng, d):
    """Arrays of steps, of a random mask, or of white noise."""
    size, content = whole(rng, *ARRAY_SIZES[d]), pick(rng, "steps", "a mask", "noise")
    axes = []
    for period in rng.uniform(0.7, 1.4, d):
        values = {
            "steps": np.roll(np.arange(size) < rng.integers(1, size), rng.integers(size)),
            "a mask": rng.permutation(size) < size // 2,
            "noise": rng.normal(size=size) / 2,
        }[content]
        height = spread(rng, 10, {1: 1000, 2: 80, 3: 25}[d])
        axes.append(Profile.of_pixels(period, -height * values))
    return separable(
        rng, f"{size} values of {content}", axes, pick(rng, "sampled", "pixels"), size=size
    )


def grating(rng, d, period):
    """One fine wave, which lowers the energies by 0.003 to 3 and is missed by a small basis."""
    m = whole(rng, *{1: (15, 400), 2: (9, 24), 3: (4, 5)}[d])
    lowering = spread(rng, 3e-3, 3 if d == 1 else 0.5)
    return m, np.sqrt(lowering) * np.pi * m / period * phase(rng)


def gratings(rng, d):
    axes = [ripple(rng, period) for period in rng.uniform(0.9, 1.1, d)]
    m, c = grating(rng, d, axes[0].period)
    form = pick(rng, "built-in", "function", "sampled", "pixels")
    if form == "function" and d == 1 and m < 100:  # a square wave
        pitch = axes[0].period / m
        teeth = tuple(((i + 0.3) * pitch, 3 * abs(c), pitch / 2) for i in range(m))
        axes[0] = replace(axes[0], slabs=teeth)
    else:
        axes[0] = replace(axes[0], waves=(*axes[0].waves, (m, c)))
    return separable(rng, f"a grating of {m}", axes, form, size=2 * m + whole(rng, 1, m))


def step_and_grating(rng, d):
    axes = [slabs(rng, min(d + 1, 3), period) for period in rng.uniform(0.9, 1.1, d)]
    m, c = grating(rng, d, axes[0].period)
    axes[0] = replace(axes[0], waves=((m, c),))
    form = pick(rng, "function", "built-in" if d == 1 else "pixels + waves", "pixels + waves")
    return separable(rng, f"steps and a grating of {m}", axes, form)


def long_cells(rng, d):
    """A slow swell with a few small wells in it, along a cell up to 300 times their spacing."""
    length = spread(rng, *{1: (15, 300), 2: (8, 40), 3: (5, 12)}[d])
    widths = spread(rng, max(length / 600, 0.05 * d**2), 0.6, whole(rng, 1, 3))
    wells = tuple((length * rng.random(), -spread(rng, 0.05, 1.5) / w**2, w) for w in widths)
    row = Profile(length, wells, waves=((whole(rng, 1, 5), spread(rng, 0.003, 1) * phase(rng)),))
    sides = [ripple(rng, rng.uniform(0.5, 1), 2) for _ in range(d - 1)]
    axes = [row, *sides][:: pick(rng, 1, -1)]
    return separable(rng, f"length {length:.0f}", axes, pick(rng, "built-in", "function"))


def flat_bands(rng, d):
    """Deep lattices, with one well in a cell or two that are nearly equal."""
    axes = []
    for period in rng.uniform(0.8, 1.25, d):
        depth = spread(rng, *{1: (200, 1e5), 2: (100, 3000), 3: (40, 150)}[d])
        waves = [(1, depth / 2 * phase(rng))]
        if d < 3 and pick(rng, True, False):
            waves = [(2, depth / 2 * phase(rng)), (1, spread(rng, 1e-3, 10) * phase(rng))]
        axes.append(Profile(period, waves=tuple(waves)))
    form = pick(rng, "built-in", "function", "sampled")
    return separable(rng, f"depth {depth:.0f}", axes, form)


def real_units(rng, d):
    """Atoms, semiconductor superlattices and optical lattices."""
    units = pick(
        rng,
        ("eV/angstrom", spread(rng, 2, 12), spread(rng, 0.2, 2)),
        ("meV/nm", spread(rng, 5, 200), spread(rng, 0.02, 0.6)),
        ("meV/nm", spread(rng, 5, 200), 0.067),
        ("atomic", spread(rng, 4, 20), spread(rng, 0.5, 2000)),
        ("meV/nm", spread(rng, 260, 2000), pick(rng, 10965, 72843, 158427)),  # Li, K and Rb
        ("atomic", np.pi, 0.5),  # recoil units
    )
    if d < 3 and pick(rng, True, False):
        axes, form = [slabs(rng, d) for _ in range(d)], pick(rng, "function", "pixels")
    else:
        axes, form = [ripple(rng, 1.0, 60 / d**2) for _ in range(d)], "built-in"
    return separable(rng, units[0], axes, form, units=units)


def oblique(rng, d):
    """Round wells and barriers in a cell with no symmetry. These do not separate."""
    vectors, count = oblique_cell(rng, d), whole(rng, 1, {2: 9, 3: 2}[d])
    widths = spread(rng, *{2: (0.06, 0.16), 3: (0.19, 0.24)}[d], count)
    strength = {2: 1.2, 3: 0.7}[d]
    wells = [(rng.random(d), strength * rng.uniform(-1, 0.5) / w**2, w) for w in widths]
    field, form = Gaussians(vectors, wells), pick(rng, "built-in", "built-in", "over_sites")

    def potential():
        if form == "built-in":
            return bn.potentials.gaussian_wells(wells)
        bumps = [
            bn.potentials.over_sites(
                typed(lambda r, h=h, w=w: h * np.exp(-(r**2).sum(1) / (2 * w**2))), [centre]
            )
            for centre, h, w in wells
        ]
        return sum(bumps[1:], bumps[0])

    return Case(
        f"{count} round wells, {form}",
        lambda: bn.Crystal(vectors, potential()),
        lambda: Dense(vectors, field),
        whole(rng, 1, MOST_BANDS[d]),
        spread(rng, {2: 3e-4, 3: 5e-3}[d], 2e-2),
    )


def discs(rng, d):
    """A disc in an oblique cell, with a second small one or a far grating."""
    vectors, extra = oblique_cell(rng, d, 0.5), pick(rng, "a small disc", "a grating")
    rows = [(rng.random(2), pick(rng, -1, 1) * spread(rng, 8, 30), rng.uniform(0.15, 0.33))]
    m, c = grating(rng, d, 1.0)
    if extra == "a small disc":
        rows.append((rng.random(2), -spread(rng, 20, 50), rng.uniform(0.05, 0.1)))
        m, c = 1, phase(rng)
    waves, form = Series(vectors, {(m, 0): np.array([[c]])}), pick(rng, "built-in", "over_sites")

    def disc(centre, height, radius):
        if form == "built-in":
            return bn.potentials.muffin_tin(radius, height, [centre])
        return bn.potentials.over_sites(lambda x, y: height * (np.hypot(x, y) < radius), [centre])

    def crystal():
        potential = sum((disc(*row) for row in rows), bn.potentials.fourier({(m, 0): c}))
        return bn.Crystal(vectors, potential)

    reach = m * np.linalg.norm(reciprocal(vectors)[0])
    return Case(
        f"a disc and {extra}, {form}",
        crystal,
        lambda: Dense(vectors, waves, discs=tuple(rows), grating=reach),
        whole(rng, 1, 6),
        spread(rng, 4e-3, 2e-2),
    )


def dot_case(rng, d, contrast, tol_share):
    """Isolated discs or balls in meV and nm. The barrier's mass is `contrast` times the dot's."""
    radius, inner = spread(rng, 3, 12), spread(rng, 0.03, 0.2)
    masses = np.array([inner, contrast * inner]) / KINETIC["meV/nm"]
    barrier = (rng.uniform(*{2: (3.5, 6), 3: (3.5, 4.2)}[d]) / radius) ** 2 / (2 * masses[0])
    E, tol = bound_levels(d, radius, barrier, *masses), tol_share * barrier
    n_bands = int(rng.integers(min(np.sum(0.6 * barrier > E), 5))) + 1
    decay = np.sqrt(2 * masses[1] * (barrier - E[n_bands - 1]))
    period = 2 * radius + np.log(500 / tol_share) / decay  # so that hopping is under tol / 40
    shape = (
        pick(rng, np.eye(2), [[1, 0], [0.5, 0.75**0.5]]) if d == 2 else 0.5**0.5 * (1 - np.eye(3))
    )
    vectors, centre = period * np.array(shape), [rng.random(d)]

    def crystal():
        potential = bn.potentials.muffin_tin(radius, -barrier, centre) + barrier
        mass = inner
        if contrast != 1:
            mass = bn.potentials.muffin_tin(radius, inner * (1 - contrast), centre)
            mass = mass + inner * contrast
        return bn.Crystal(vectors, potential, mass, "meV/nm")

    note = f"dots of radius {radius:.1f} nm in {barrier:.0f} meV"
    return Case(note, crystal, lambda: Dots(vectors, radius, barrier, *masses), n_bands, tol)


def dots(rng, d):
    return dot_case(rng, d, 1, spread(rng, *{2: (2e-4, 1e-3), 3: (5e-3, 1e-2)}[d]))


def pinn(rng, d):
    """A mild chain, which the two-network PINN can learn in seconds."""
    axes = [ripple(rng, spread(rng, 0.5, 2), 6)]
    return replace(separable(rng, "two waves", axes, "built-in", 1), pinn=True)
