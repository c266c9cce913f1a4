"""The time and peak memory of every public call, as its input grows; and the live widgets."""

import ctypes
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np

import bloch_nb as bn
from benchmarks.jobs import peak_megabytes
from benchmarks.measure import timed, warm_up
from bloch_nb.geometry.sampling import cell_grid, random_k
from bloch_nb.model.examples import silicon
from bloch_nb.nn import monitor

CELL = np.array([[1, 0], [0.25, 1.1]])
WELLS = [((0.15, 0.3), -130, 0.09), ((0.6, 0.55), -70, 0.12), ((0.35, 0.85), 50, 0.1)]


def tiled(n: int) -> bn.Crystal:
    """An n × n supercell of a crystal with no symmetry, with its wells made slightly unequal."""
    rng = np.random.default_rng(2027)
    wells = [
        (np.add(c, cell) / n, h * rng.uniform(0.95, 1.05), s)
        for cell in np.ndindex(n, n)
        for c, h, s in WELLS
    ]
    return bn.Crystal(bn.Lattice(n * CELL), bn.potentials.gaussian_wells(wells))


def measure(work: Callable[[], Any]) -> tuple[dict[str, float | None], Any]:
    """Seconds, and the rise of peak resident memory in MB (on Linux)."""
    if linux := sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = peak_megabytes()
    seconds, result = timed(work)
    memory = peak_megabytes() - before if linux else None
    if seconds < 1:
        seconds = timed(work, 3)[0]
    return {"seconds": seconds, "memory": memory}, result


def drawn(plot: Callable[..., Any], *args: Any) -> Callable[[], None]:
    def work() -> None:
        plot(*args)
        plt.gcf().canvas.draw()
        plt.close("all")

    return work


def disc(x: Any, y: Any) -> Any:
    return x**2 + y**2 < 0.3**2


def queries(bands: bn.Bands, n_k: int, file: Path) -> dict[str, Callable[[], Any]]:
    lattice = bands.crystal.lattice
    k, r = random_k(lattice, n_k, np.random.default_rng(0)), cell_grid(lattice, (32, 32))
    E = bands.energies(k[:50])
    levels = np.linspace(E.min(), E[:, bands.n_bands // 2].mean(), 500)
    filling, places = bands.n_bands / 2 - 0.3, cell_grid(lattice, [round(n_k**0.5)] * 2)
    works = {
        "energies": lambda: bands.energies(k),
        "wavefunctions": lambda: bands.wavefunctions(k[: n_k // 50], r),
        "velocity": lambda: bn.velocity(bands, k[: n_k // 5]),
        "berry_curvature": lambda: bn.berry_curvature(bands, k[: n_k // 5], 0),
        "dos": lambda: bn.dos(bands, levels, round(72 * (n_k / 5000) ** 0.5)),
        "fermi_level": lambda: bn.fermi_level(bands, np.linspace(filling, 0.3, n_k // 5000)),
        "density": lambda: bn.density(bands, places, filling),
        "local_dos": lambda: bn.local_dos(bands, places[: n_k // 500], levels),
        "state_weights": lambda: bn.state_weights(bands, k[: n_k // 5], disc),
        "unfold": lambda: bn.unfold(bands, k[: n_k // 5], bn.Lattice(CELL)),
    }
    if n_k > 5000:  # the other calls take no set of k
        return works
    return works | {
        "effective_mass": lambda: bn.effective_mass(bands, k[0], 0),
        "effective_mass along": lambda: bn.effective_mass(bands, k[0], 0, [1, 0]),
        "supercell": lambda: bn.supercell(bands.crystal, 5),
        "band_gap": lambda: bn.band_gap(bands, 1),
        "berry_phase": lambda: bn.berry_phase(bands, k[:3] / 3, 0),
        "save": lambda: bands.save(file),
        "load": lambda: bn.load(file),
        "to_ase": lambda: bn.to_ase(bands),
        "to_csv": lambda: bn.to_csv(bands, file),
        "plot_bands": drawn(bn.plot_bands, bands),
        "plot_wavefunction": drawn(bn.plot_wavefunction, bands, k[0]),
        "plot_potential": drawn(bn.plot_potential, bands.crystal),
        "plot_zone": drawn(bn.plot_zone, lattice),
        "plot_history": drawn(bn.plot_history, bands),
        "plot_dos": drawn(bn.plot_dos, bands),
        "plot_density": drawn(bn.plot_density, bands, filling),
        "plot_unfolded": drawn(bn.plot_unfolded, bands, bn.Lattice(CELL)),
        "plot_band_map": drawn(bn.plot_band_map, bands),
        "plot_band_surface": drawn(bn.plot_band_surface, bands),
        "plot_curvature": drawn(bn.plot_curvature, bands),
    }


def optical_chain() -> bn.Crystal:
    return bn.Crystal(bn.Lattice.line(np.pi), lambda x: 10 * np.sin(x) ** 2, units="recoil")


def optical_honeycomb() -> bn.Crystal:
    b = np.array([[2, 0], [-1, np.sqrt(3)]]) * np.sqrt(3) / 2

    def V(x: Any, y: Any) -> Any:
        return 20 * (3 + 2 * sum(np.cos(q[0] * x + q[1] * y) for q in (*b, b.sum(0))))

    return bn.Crystal(bn.Lattice(b).reciprocal, V, units="recoil")


def wannier_jobs() -> dict[str, Callable[[], Any]]:
    """From the crystal to its hoppings. The aims are 0.5, 3 and 20 seconds on two cores."""

    def job(build: Callable[[], bn.Crystal], n: int) -> Callable[[], Any]:
        return lambda: bn.wannier(bn.plane_waves(build(), n), range(n)).neighbours()

    return {
        "wannier, 1-D": job(optical_chain, 1),
        "wannier, honeycomb": job(optical_honeycomb, 2),
        "wannier, silicon": job(silicon, 4),
    }


def calls() -> list[dict[str, Any]]:
    plt.switch_backend("Agg")
    warm_up()
    rows, results = [], {}
    with TemporaryDirectory() as folder:
        for size, tiles, n_bands, n_k in [
            ("base", 1, 8, 5000),
            ("10 × k", 1, 8, 50_000),
            ("10 × bands", 1, 80, 5000),
            ("3 × 3 cell", 3, 8, 5000),
        ]:
            crystal = tiled(tiles)
            works = {
                "plane_waves": lambda c=crystal, n=n_bands: bn.plane_waves(c, n, 1e-3),
                "compress": lambda: bn.compress(results["plane_waves"]),
                "solve": lambda c=crystal, n=n_bands: bn.solve(c, n, 1e-3, progress=False),
            }
            if n_k == 5000:
                for name, work in works.items():
                    row, results[name] = measure(work)
                    rows.append({"call": name, "size": size} | row)
            for name, work in queries(results["solve"], n_k, Path(folder, "file")).items():
                rows.append({"call": name, "size": size} | measure(work)[0])
    for name, work in wannier_jobs().items():
        rows.append({"call": name, "size": "base"} | measure(work)[0])
    return rows


def live() -> dict[str, float]:
    """Start-up, a family, a slider move, and the monitor's share of a training run."""

    def process(*words: str) -> float:
        return timed(lambda: subprocess.run(words, check=True, capture_output=True), 5)[0]

    row = {
        f"import {name}": process(sys.executable, "-c", f"import {name}")
        for name in ("torch", "bloch_nb")
    }
    with TemporaryDirectory() as folder:
        row["command"] = process(
            str(Path(sys.executable).with_name("bloch-nb")), "solve", "honeycomb", "--out", folder
        )

    warm_up()
    ranges, rng = {"depth": (100, 200), "difference": (0, 40)}, np.random.default_rng(2027)
    row["family"], family = timed(lambda: bn.solve_family(bn.honeycomb, ranges, progress=False))
    k = bn.k_path(bn.Lattice.hexagonal(), n_points=100)
    members = [
        family.bands(depth=x, difference=y) for x, y in rng.uniform([100, 0], [200, 40], (10, 2))
    ]
    row["family error"] = max(
        abs(b.energies(k) - bn.plane_waves(b.crystal, tol=1e-4).energies(k)).max() for b in members
    )
    row["slider bands"] = timed(
        lambda: family.quick_bands(depth=rng.uniform(100, 200), difference=9).energies(k), 15
    )[0]
    slider = bn.explore(family).sliders["depth"]
    row["slider redraw"] = timed(lambda: setattr(slider, "value", rng.uniform(100, 200)), 15)[0]

    return row | {"monitor share": monitor_share()}


def monitor_share() -> float:
    """The share of a training run that goes to the monitor's text and plots, as in a notebook."""
    spent = []

    def clocked(method: Callable[..., None]) -> Callable[..., None]:
        def call(*args: Any) -> None:
            start = time.perf_counter()
            method(*args)
            spent.append(time.perf_counter() - start)

        return call

    with (
        patch.object(monitor, "current_cell", return_value="a cell"),
        patch("IPython.display.display"),
        patch.object(monitor.Monitor, "advance", clocked(monitor.Monitor.advance)),
    ):
        seconds = timed(lambda: bn.train_pinn(bn.example("cosine"), tol=0.005))[0]
    return sum(spent) / seconds
