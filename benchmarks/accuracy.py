"""How accurate the solvers are, how soon, and whether their `error` is true."""

from functools import partial
from typing import Any

import torch

import bloch_nb as bn
from benchmarks.campaign import known, report
from benchmarks.campaign.case import Case
from benchmarks.campaign.draw import NAMES
from benchmarks.campaign.judge import Truth
from benchmarks.measure import timed, unseen_k, warm_up

CASES = [
    ("free", 8, 1e-4), ("cosine", 8, 1e-4), ("atom", 8, 1e-4), ("honeycomb", 8, 1e-3),
    ("sharp", 8, 1e-2), ("muffin", 8, 1e-2), ("sharp", 8, 1e-3), ("hidden", 8, 1e-3),
    ("mathieu", 4, 1e-6), ("kronig-penney", 4, 1e-4), ("silicon", 8, 1e-2),
    ("atom", 13, 1e-2), ("cosine", 40, 1e-2),
]  # fmt: skip


def measure(crystal: bn.Crystal, n_bands: int, tol: float, points: int) -> dict[str, Any]:
    seconds, bands = timed(lambda: bn.solve(crystal, n_bands, tol, progress=False))
    k = unseen_k(crystal.lattice, points)
    true = abs(bands.energies(k) - bn.plane_waves(crystal, n_bands, tol / 30).energies(k)).max()
    row = {"bands": n_bands, "tol": tol, "seconds": seconds, "true": true, "estimate": bands.error}
    return row | {
        "converged": bands.converged,
        "epochs": len(bands.history["error"]),
        "size": bands.size,
    }


def cases() -> list[dict[str, Any]]:
    warm_up()
    return [{"crystal": name} | measure(bn.example(name), n, tol, 40) for name, n, tol in CASES]


def campaign() -> list[dict[str, Any]]:
    """The counts for all the hostile crystals of seed 0."""
    return report.counts(report.run(list(NAMES), seed=0, processes=torch.get_num_threads()))


def general_job(case: Case, solver: str) -> tuple[dict[str, Any], bn.Bands]:
    run = partial(bn.solve, progress=False) if solver == "solve" else bn.plane_waves
    seconds, bands = timed(lambda: run(case.crystal(), case.n_bands, case.tol))
    verdict = Truth(case.reference()).verdict(solver, bands)
    row = {"job": case.note, "solver": solver, "bands": case.n_bands, "tol": case.tol}
    found = {"converged": verdict.converged, "estimate": verdict.error, "true": verdict.true}
    return row | found | {"seconds": seconds}, bands


def general() -> dict[str, list[dict[str, Any]]]:
    """Fields, layers and two masses, with the crystal's set-up; and the bilayer's Chern numbers."""
    warm_up()
    rows, chern, bilayer = [], [], known.mote2()
    for case in (known.magnetic_lattice(), bilayer, known.superlattice(), known.two_mass_dot()):
        for solver in ("solve", "plane_waves"):
            row, bands = general_job(case, solver)
            rows.append(row)
            if case is bilayer:
                seconds, numbers = timed(lambda b=bands: [bn.chern_number(b, n) for n in range(3)])
                chern.append({"solver": solver, "numbers": numbers, "seconds": seconds})
    return {"bands": rows, "chern": chern}
