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
