"""The kinds of crystal, and how many of each are drawn."""

import zlib

import numpy as np

from benchmarks.campaign import families, general, scalar
from benchmarks.campaign.case import Case

# Each kind's maker, and its number of crystals in 1-D, 2-D and 3-D.
KINDS = {
    "many-wells": (scalar.many_wells, (22, 4, 1)),
    "caged": (scalar.caged, (28, 3, 1)),
    "steps": (scalar.steps, (20, 4, 1)),
    "arrays": (scalar.arrays, (16, 5, 1)),
    "gratings": (scalar.gratings, (16, 4, 1)),
    "step-and-grating": (scalar.step_and_grating, (12, 2, 0)),
    "long-cells": (scalar.long_cells, (12, 3, 1)),
    "flat-bands": (scalar.flat_bands, (12, 4, 1)),
    "real-units": (scalar.real_units, (12, 3, 1)),
    "oblique": (scalar.oblique, (0, 10, 2)),
    "discs": (scalar.discs, (0, 4, 0)),
    "dots": (scalar.dots, (0, 2, 1)),
    "pinn": (scalar.pinn, (3, 0, 0)),
    "moving-wells": (families.moving_wells, (6, 1, 0)),
    "changing-depths": (families.changing_depths, (4, 1, 0)),
    "moving-steps": (families.moving_steps, (3, 0, 0)),
    "changing-period": (families.changing_period, (2, 0, 0)),
    "magnetic": (general.magnetic, (3, 6, 1)),
    "constant-a": (general.constant_a, (7, 2, 1)),
    "components": (general.components, (6, 3, 0)),
    "spin-orbit": (general.spin_orbit, (5, 4, 1)),
    "mixed-frames": (general.mixed_frames, (7, 1, 0)),
    "bilayers": (general.bilayers, (0, 6, 0)),
    "tensor-mass": (general.tensor_mass, (0, 5, 1)),
    "smooth-mass": (general.smooth_mass, (5, 3, 1)),
    "stepped-mass": (general.stepped_mass, (10, 1, 0)),
}
# A crystal's name is its kind and its number, such as "caged:7". The values are dimensions.
NAMES = {
    f"{kind}:{number}": int(d)
    for kind, (_, counts) in KINDS.items()
    for number, d in enumerate(np.repeat([1, 2, 3], counts))
}


def kind_of(name: str) -> str:
    return name.partition(":")[0]


def generator(name: str, seed: int) -> np.random.Generator:
    """Each name has its own stream, so that a crystal is the same whichever others are drawn."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def draw(name: str, seed: int = 0) -> Case:
    make, _ = KINDS[kind_of(name)]
    return make(generator(name, seed), NAMES[name])
