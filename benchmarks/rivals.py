"""`solve` beside plane waves (dense, iterative and compressed) and legume, at equal accuracy."""

import bisect
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import constants

import bloch_nb as bn
from benchmarks.measure import timed, unseen_k, warm_up
from bloch_nb.geometry.sampling import cell_grid
from bloch_nb.inputs.checks import Array
from bloch_nb.model.crystal import ball_radius
from bloch_nb.numerics.waves import PlaneWaves

Energies = Callable[[Array], Array]
CASES = {"smooth": 1e-3, "honeycomb": 1e-3, "sharp": 1e-2, "muffin": 1e-2}
WAVES = np.unique(np.geomspace(20, 4000, 120).astype(int))


def fixed_waves(crystal: bn.Crystal, count: int, tol: float, dense: bool) -> Energies:
    """Plane waves that are told their cutoff, and so pay nothing to find it."""
    waves = PlaneWaves(crystal, 8, tol / crystal.energy_unit, ball_radius(count, 2))
    if dense:
        waves.dense, waves.footprint = True, count**2
    return bn.Bands(waves, "plane waves", tol).energies


def legume_muffin(count: int) -> Energies:
    import legume

    layers = legume.PhotCryst(legume.Lattice("square"))
    layers.add_layer(d=1)
    layers.layers[0].add_shape(legume.Circle(r=0.3))
    # With this mass, hbar² / (M a²) is 1 eV. legume counts from the bottom of the well.
    mass, gmax = constants.hbar**2 / constants.e, ball_radius(count, 2) / (2 * np.pi)
    solver = legume.ExcitonSchroedEq(
        layers, z=0.5, V_shapes=-60, a=1, M=mass, E0=0, loss=0, gmax=gmax
    )

    def energies(k: Array) -> Array:
        solver.run(kpoints=k.T, numeig_ex=8, verbose_ex=False)
        return solver.eners.real - 60

    return energies


def cost(build: Callable[[], Energies], lattice: bn.Lattice) -> dict[str, float]:
    """Seconds to build, and in all for a path and a mesh. Over 3 s, a query is scaled from a part."""
    seconds, energies = timed(build, 3)
    row = {"build": seconds}
    each = timed(lambda: energies(unseen_k(lattice, 1)[:4]))[0] / 4
    for name, k in [
        ("path", bn.k_path(lattice).k),
        ("mesh", cell_grid(lattice.reciprocal, (100, 100))),
    ]:
        part = k if each * len(k) < 10 else k[:: len(k) // max(4, 2 * int(1.5 / each))]
        query = timed(lambda part=part: energies(part), 3 if each * len(part) < 1 else 1)[0] / len(
            part
        )
        row[name] = seconds + query * len(k)
    return row | {"query": query}


class Contest:
    """One crystal, and its true bands."""

    def __init__(self, name: str, tol: float) -> None:
        self.name, self.tol, self.crystal = name, tol, bn.example(name)
        self.k = unseen_k(self.crystal.lattice, 12)
        self.exact = bn.plane_waves(self.crystal, tol=tol / 50).energies(self.k)

    def error(self, energies: Energies, points: int | None = None) -> float:
        return float(abs(energies(self.k[:points]) - self.exact[:points]).max())

    def fewest_waves(self, error: float) -> int:
        def enough(count: int) -> bool:
            return self.error(fixed_waves(self.crystal, count, self.tol, False)) <= error

        return int(WAVES[bisect.bisect(WAVES, False, key=enough)])

    def row(self, method: str, build: Callable[[], Energies], size: int) -> dict[str, Any]:
        error = self.error(build(), 5 if method == "legume" else None)
        about = {
            "crystal": self.name,
            "tol": self.tol,
            "method": method,
            "size": size,
            "error": error,
        }
        return about | cost(build, self.crystal.lattice)

    def solve(self, tol: float) -> dict[str, Any]:
        size = bn.solve(self.crystal, tol=tol, progress=False).size
        return self.row(
            "solve", lambda: bn.solve(self.crystal, tol=tol, progress=False).energies, size
        )

    def compressed(self, tol: float) -> dict[str, Any]:
        def build() -> bn.Bands:
            return bn.compress(bn.plane_waves(self.crystal, tol=tol))

        return self.row("compressed plane waves", lambda: build().energies, build().size)

    def waves(self, method: str, count: int) -> dict[str, Any]:
        return self.row(
            method, lambda: fixed_waves(self.crystal, count, self.tol, "dense" in method), count
        )


def rivals() -> list[dict[str, Any]]:
    warm_up()
    rows = []
    for name, tol in CASES.items():
        contest = Contest(name, tol)
        rows += [ours := contest.solve(tol), contest.compressed(tol)]
        equal, enough = contest.fewest_waves(ours["error"]), contest.fewest_waves(tol)
        rows += [
            contest.waves("dense plane waves", equal),
            contest.waves("dense, only to tol", enough),
        ]
        if equal > 400:
            rows.append(contest.waves("iterative plane waves", equal))
        if name == "muffin" and find_spec("legume"):
            rows.append(contest.row("legume", lambda n=equal: legume_muffin(n), equal))
            rows.append(
                contest.row("legume, only to tol", lambda n=enough: legume_muffin(n), enough)
            )
    return rows


def curves() -> list[dict[str, Any]]:
    """Error against time, as each method is asked for more."""
    warm_up()
    rows = []
    for name, counts in [("smooth", (25, 40, 60, 90)), ("sharp", (250, 500, 800, 1200))]:
        contest = Contest(name, 1e-4)
        for tol, count in zip((1e-1, 1e-2, 1e-3, 1e-4), counts, strict=True):
            rows += [
                contest.solve(tol),
                contest.compressed(tol),
                contest.waves("dense plane waves", count),
            ]
    return rows
