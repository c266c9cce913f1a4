"""Families of crystals, with one to three parameters."""

import numpy as np

import bloch_nb as bn
from benchmarks.campaign.case import Case, in_form
from benchmarks.campaign.chance import pick, ripple, spread, whole
from benchmarks.campaign.references.profiles import Profile
from benchmarks.campaign.references.transfer import Separable


def family(rng, d, note, row, ranges, form="built-in"):
    """The family whose first axis is `row(**values)`. Its other axes are mild, and fixed."""
    sides = [ripple(rng, rng.uniform(0.5, 0.8), 3) for _ in range(d - 1)]

    def reference(**values):
        axes = [row(**values), *sides]
        return Separable(np.diag([profile.period for profile in axes]), axes, [1.0] * d)

    def crystal(**values):
        member = reference(**values)
        return bn.Crystal(member.vectors, in_form(form, member.vectors, member.axes, None)[0]())

    tol = pick(rng, None, spread(rng, 1e-3 * d**2, 3e-2))
    note = f"{note}: {', '.join(ranges)}"
    return Case(note, crystal, reference, whole(rng, 1, 4), tol, ranges)


def moving_wells(rng, d):
    """A well that moves past a fixed one, and may change its depth and width too."""
    narrowest = {1: 0.025, 2: 0.06, 3: 0.12}[d]
    fixed, sigma = spread(rng, narrowest, 2.5 * narrowest, 2)
    height, deepest = spread(rng, 0.08, 0.6, 2) / np.array([fixed, sigma]) ** 2
    start = rng.uniform(-0.2, 0.3)
    ranges = {
        "place": (start, start + rng.uniform(0.4, 0.9)),
        "depth": (deepest * rng.uniform(-0.3, 0.5), deepest),
        "width": (sigma, 1.5 * sigma),
    }

    def row(place, depth=deepest, width=sigma):
        return Profile(1.0, ((0, -height, fixed), (place, -depth, width)))

    ranges = dict(list(ranges.items())[: whole(rng, 1, 4 - d)])
    return family(rng, d, "a moving well", row, ranges, pick(rng, "built-in", "function"))


def changing_depths(rng, d):
    """Wells that take turns to hold the ground state."""
    count = whole(rng, 2, 4 if d == 1 else 2)
    widths = spread(rng, {1: 0.03, 2: 0.09, 3: 0.16}[d], 0.2, count)
    deepest = spread(rng, 0.4, 2 / d, count) / widths**2
    ranges = {f"depth{i}": (0.0, deepest[i]) for i in range(whole(rng, 1, min(count, 3)))}

    def row(**depths):
        heights = [-depths.get(f"depth{i}", deepest[i] / 2) for i in range(count)]
        return Profile(
            float(count), tuple(zip(np.arange(count) + 0.2, heights, widths, strict=True))
        )

    return family(rng, d, f"{count} wells", row, ranges)


def moving_steps(rng, d):
    """A slab whose edge moves, and whose height may change sign."""
    highest = pick(rng, -1, 1) * spread(rng, 20, 200)
    ranges = {"width": (rng.uniform(0.03, 0.2), rng.uniform(0.4, 0.9))}
    if pick(rng, True, False):
        ranges["height"] = tuple(sorted((-0.3 * highest, highest)))

    def row(width, height=highest):
        return Profile(1.0, slabs=((width / 2, height, width),))

    return family(rng, d, "a slab", row, ranges)


def changing_period(rng, d):
    """Two wells of fixed shapes, in a cell that stretches."""
    widths, place = spread(rng, 0.05 * d, 0.15, 2), rng.uniform(0.2, 0.5)
    heights = -spread(rng, 0.2, 1, 2) / widths**2

    def row(period):
        return Profile(period, tuple(zip((0, place * period), heights, widths, strict=True)))

    return family(rng, d, "two wells", row, {"period": (1.0, rng.uniform(1.3, 2.2))})
