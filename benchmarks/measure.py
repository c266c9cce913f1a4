"""Clocks, and the points at which errors are measured."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import bloch_nb as bn
from bloch_nb.geometry.sampling import check_points
from bloch_nb.inputs.checks import Array

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median seconds that `work` takes, and its result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def warm_up() -> None:
    """Pay for the imports and device set-up that only a process's first call needs."""
    bn.compress(bn.plane_waves(bn.solve(bn.example("cosine"), progress=False).crystal))


def unseen_k(lattice: bn.Lattice, n: int) -> Array:
    """The zone's special points and `n` random ones, from a seed that no solver uses."""
    return check_points(lattice, n, seed=2027)


def oblique_crystal(seed: int) -> bn.Crystal:
    """A random cell with one to five wells or barriers, of widths from 0.035 to 0.2."""
    rng = np.random.default_rng([2027, seed])
    aspect = np.exp(rng.uniform(-1, 1))
    lattice = bn.Lattice.oblique(aspect**-0.5, aspect**0.5, rng.uniform(50, 130))
    widths = np.exp(rng.uniform(np.log(0.035), np.log(0.2), rng.integers(1, 6)))
    wells = [(rng.random(2), rng.uniform(-1.5, 0.75) / s**2, s) for s in widths]
    return bn.Crystal(lattice, bn.potentials.gaussian_wells(wells))
