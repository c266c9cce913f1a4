"""The hard jobs, and a command that times one: `python benchmarks/jobs.py JOB METHOD [TOL]`.

This file uses only names that the first release has too, so that it can time either version.
"""

import json
import math
import re
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bloch_nb as bn

N_K = 2000  # the wave vectors that each job asks for
N_KEPT = 12  # of those, whose energies are compared with a reference


class Job(NamedTuple):
    crystal: Callable[[], bn.Crystal]
    n_bands: int
    tol: float | None  # None for each version's default


def defect(n: int) -> bn.Crystal:
    """n × n unit squares with a well in each, of which one is deeper."""
    wells = [((i / n, j / n), -60 if i or j else -90, 0.15) for i in range(n) for j in range(n)]
    return bn.Crystal(bn.Lattice.square(n), bn.potentials.gaussian_wells(wells))


def twisted(m: int, phase: float = 0) -> bn.Crystal:
    """Two triangular lattices, twisted so that they repeat after 3m² + 3m + 1 cells."""
    cells = 3 * m**2 + 3 * m + 1
    twist = math.acos((cells - 0.5) / cells)
    start = math.atan2(m * math.sqrt(3) / 2, 1.5 * m + 1)  # from a layer's vector to the moiré's
    angles = [
        math.pi / 2 - start - layer * twist + i * 2 * math.pi / 3
        for layer in (0, 1)
        for i in range(3)
    ]
    b = [4 * math.pi / math.sqrt(3) * np.array([math.cos(t), math.sin(t)]) for t in angles]
    lattice = bn.Lattice.hexagonal(math.sqrt(cells))
    return bn.Crystal(
        lattice, lambda x, y: sum(-4 * np.cos(bx * x + by * y + phase) for bx, by in b)
    )


def noise(side: int, deviation: float) -> bn.Crystal:
    """White noise, as an array."""
    values = np.random.default_rng(0).normal(0, deviation, (side, side))
    return bn.Crystal(bn.Lattice.square(), values)


def antidots() -> bn.Crystal:
    """Discs of 300 meV in GaAs, as a function."""

    def V(x: Any, y: Any) -> Any:
        return 300.0 * ((x % 20 - 10) ** 2 + (y % 20 - 10) ** 2 < 6**2)

    return bn.Crystal(bn.Lattice.square(20), V, mass=0.067, units="meV/nm")


def large_antidots() -> bn.Crystal:
    """The same five times as wide, which makes the step 25 times as tall for an electron."""
    discs = bn.potentials.muffin_tin(30, 300)
    return bn.Crystal(bn.Lattice.square(100), discs, mass=0.067, units="meV/nm")


def ball() -> bn.Crystal:
    """A spherical well in a cube."""
    return bn.Crystal(bn.Lattice.cubic(), bn.potentials.muffin_tin(0.3, -30))


def wells(lattice: bn.Lattice, *each: Any) -> bn.Crystal:
    return bn.Crystal(lattice, bn.potentials.gaussian_wells(each))


def two_sharp_wells() -> bn.Crystal:
    return wells(bn.Lattice.hexagonal(), ((0.15, 0.1), -520, 0.042), ((0.55, 0.7), -170, 0.075))


def zinc_blende() -> bn.Crystal:
    return wells(bn.Lattice.fcc(), ((0, 0, 0), -125, 0.12), ((0.25, 0.25, 0.25), -85, 0.12))


def vacancy() -> bn.Crystal:
    """4 × 4 unit squares with a well in the middle of all but one."""
    sites = [(np.add(cell, 0.5) / 4, -65, 0.14) for cell in np.ndindex(4, 4) if cell != (2, 1)]
    return wells(bn.Lattice.square(4), *sites)


def dots() -> bn.Crystal:
    """Wells of 250 meV in GaAs, away from the origin."""
    discs = bn.potentials.muffin_tin(5, -250, (0.3, 0.4))
    return bn.Crystal(bn.Lattice.hexagonal(18), discs, mass=0.067, units="meV/nm")


def shifted_ball() -> bn.Crystal:
    return bn.Crystal(bn.Lattice.bcc(), bn.potentials.muffin_tin(0.27, -28, (0.1, 0.4, 0.3)))


HARD = {
    "honeycomb": Job(partial(bn.example, "honeycomb"), 8, 1e-3),
    "sharp": Job(partial(bn.example, "sharp"), 8, 1e-3),
    "silicon": Job(partial(bn.example, "silicon"), 8, 1e-2),
    "100 bands": Job(partial(bn.example, "smooth"), 100, 1e-3),
    "defect, 5 × 5": Job(partial(defect, 5), 25, 1e-3),
    "twisted, 61 cells": Job(partial(twisted, 4), 4, 1e-3),
    "noise": Job(partial(noise, 64, 10), 4, 1e-3),
    "antidots": Job(antidots, 8, None),
    "ball": Job(ball, 4, 1e-3),
}
# One more of each kind, with less symmetry, or with its centre of inversion away from the origin.
OTHERS = {
    "unequal honeycomb": Job(partial(bn.honeycomb, 140, 20), 8, 1e-3),
    "two sharp wells": Job(two_sharp_wells, 10, 1e-3),
    "zinc blende": Job(zinc_blende, 8, 1e-2),
    "60 bands": Job(partial(bn.honeycomb, 140, 20), 60, 1e-3),
    "vacancy, 4 × 4": Job(vacancy, 15, 1e-3),
    "twisted, 91 cells": Job(partial(twisted, 5, 0.4), 6, 1e-3),
    "coarser noise": Job(partial(noise, 48, 15), 6, 1e-3),
    "dots": Job(dots, 6, None),
    "shifted ball": Job(shifted_ball, 4, 3e-3),
}
MORE = {
    "antidots, 100 nm": Job(large_antidots, 8, None),
    "twisted, 469 cells": Job(partial(twisted, 12), 4, 1e-3),
    "defect, 3 × 3": Job(partial(defect, 3), 9, 1e-3),
    "defect, 6 × 6": Job(partial(defect, 6), 36, 1e-3),
}
JOBS = HARD | OTHERS | MORE
METHODS: dict[str, Callable[..., bn.Bands]] = {
    "solve": partial(bn.solve, progress=False),
    "waves": lambda *job: bn.compress(bn.plane_waves(*job)),
}


def wave_vectors(crystal: bn.Crystal) -> np.ndarray:
    """`N_K` random points of the reciprocal cell."""
    reduced = np.random.default_rng(2027).random((N_K, crystal.dim))
    return reduced @ crystal.lattice.reciprocal.vectors


def peak_megabytes() -> float:
    """This process's peak of resident memory, on Linux. `getrusage` would count its parent's."""
    if sys.platform != "linux":
        return math.nan
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure(job: Job, method: str) -> dict[str, Any]:
    """Build the crystal, solve it and ask for its energies; in a process that has warmed up."""
    METHODS[method](bn.example("cosine"), 2, None).energies([0, 0])
    start = time.perf_counter()
    crystal = job.crystal()
    bands = METHODS[method](crystal, job.n_bands, job.tol)
    solved = time.perf_counter()
    energies = bands.energies(wave_vectors(crystal))
    return {
        "seconds": time.perf_counter() - start,
        "solving": solved - start,
        "megabytes": peak_megabytes(),
        "kind": bands.kind,
        "size": bands.size,
        "tol": bands.tol,
        "error": bands.error,
        "converged": bool(bands.converged),
        "energies": energies[:N_KEPT].tolist(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", bn.ConvergenceWarning)  # the result says so
    name, method, *tol = sys.argv[1:]
    job = JOBS[name]._replace(tol=float(tol[0])) if tol else JOBS[name]
    print(json.dumps(measure(job, method)))
