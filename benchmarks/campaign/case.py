"""One crystal of the campaign, and the ways in which a user might type it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np

import bloch_nb as bn
from benchmarks.campaign.references import Reference
from benchmarks.campaign.references.profiles import Profile


@dataclass(frozen=True)
class Case:
    """`crystal` and `reference` make the same problem. For a family they take its parameters."""

    note: str
    crystal: Callable[..., bn.Crystal]
    reference: Callable[..., Reference]
    n_bands: int
    tol: float | None  # None leaves the solver its default
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    pinn: bool = False  # whether `train_pinn` gets it too


def typed(field):
    """A field of points (n, d) as a user's function of x, y, ..., with matrices as nested lists."""

    def nested(values):
        if values.ndim == 1:
            return values if np.imag(values).any() else values.real
        return [nested(part) for part in values.swapaxes(0, 1)]

    return lambda *x: nested(field(np.column_stack(x)))


def along_axes(vectors, axes):
    """The field that is a sum of profiles, one along each lattice vector."""
    inverse = np.linalg.inv(vectors)
    return lambda r: sum(p(p.period * s) for p, s in zip(axes, (r @ inverse).T, strict=True))


def outer_sum(rows):
    return reduce(np.add.outer, rows)


def built_in(axes: list[Profile]):
    """That same sum from `bn.potentials`. Slabs are built in only in 1-D."""
    parts, table = [], {}
    for j, profile in enumerate(axes):
        if len(axes) > 1:
            profile = profile.as_waves()
        L = profile.period
        if profile.wells:
            wells = [((centre / L,), height, width) for centre, height, width in profile.wells]
            parts.append(bn.potentials.gaussian_wells(wells))
        parts += [bn.potentials.muffin_tin(w / 2, h, [[c / L]]) for c, h, w in profile.slabs]
        for m, c in [(0, profile.constant), *profile.waves]:
            index = tuple(m * (i == j) for i in range(len(axes)))
            table[index] = table.get(index, 0) + complex(c)
    return reduce(add, parts, bn.potentials.fourier(table))


def in_form(form, vectors, axes, size):
    """A maker of the potential in `form`, and the profiles that this potential really has.

    An array is a crystal in its own right, whatever it was sampled from. It has `size` values along
    each axis. With "pixels + waves" only the waves stay out of it.
    """
    if form == "built-in":
        return lambda: built_in(axes), axes
    if form == "function":
        return lambda: typed(along_axes(vectors, axes)), axes
    if form == "pixels + waves":
        mask, flat = in_form("pixels", vectors, [replace(p, waves=()) for p in axes], size)
        waves = [Profile(p.period, waves=p.waves) for p in axes]
        both = [replace(a, waves=b.waves) for a, b in zip(flat, waves, strict=True)]
        return lambda: mask() + built_in(waves), both
    rows = [profile.samples(size) for profile in axes]
    of_array = {"pixels": Profile.of_pixels, "sampled": Profile.of_samples}[form]
    true = [of_array(profile.period, row) for profile, row in zip(axes, rows, strict=True)]
    if form == "pixels":
        return lambda: bn.potentials.pixels(outer_sum(rows)), true
    return lambda: bn.potentials.sampled(outer_sum(rows), endpoint=False), true
