"""`solve` on the hard jobs, beside compressed plane waves: today's, and the first release's."""

import json
import os
import subprocess
import sys
import tarfile
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import bloch_nb as bn
from benchmarks import jobs

RELEASE = "5ff9a45"
ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 30  # seconds, after which a run is given up
REPEATS, QUICK = 3, 5  # runs of a job that takes under that many seconds
REFERENCE_SHARE, REFERENCE_WAVES = 1 / 20, 120_000  # its share of tol, and its limit
LOOSER = (8, 4, 2)  # times tol, at which the release may still be as accurate as `solve`


def unpack_release(folder: Path) -> None:
    """Write the released package into `folder`, from git."""
    archive = folder / "release.tar"
    subprocess.run(["git", "archive", "-o", archive, RELEASE, "bloch_nb"], cwd=ROOT, check=True)
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")


def run(package: Path, job: str, method: str, *tol: float) -> dict[str, Any]:
    """One run, in a new process that imports bloch_nb from the folder `package`."""
    command = [sys.executable, jobs.__file__, job, method, *map(str, tol)]
    environment = os.environ | {"PYTHONPATH": str(package)}
    try:
        done = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, check=True, timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        return {"seconds": PATIENCE, "converged": False, "gave up": True}
    return dict(json.loads(done.stdout))


def reference(job: jobs.Job, tol: float) -> np.ndarray:
    """The energies that each run reports, from plane waves that are converged further."""
    crystal = job.crystal()
    with warnings.catch_warnings(action="ignore"):  # a sampled step may be too doubtful for that
        waves = bn.plane_waves(
            crystal, job.n_bands, REFERENCE_SHARE * tol, max_waves=REFERENCE_WAVES
        )
    return waves.energies(jobs.wave_vectors(crystal)[: jobs.N_KEPT])


def true_error(done: dict[str, Any], exact: np.ndarray) -> float:
    return float(abs(np.array(done["energies"]) - exact).max())


def matching_tol(name: str, release: Path, exact: np.ndarray, ours: dict[str, Any]) -> float | None:
    """The loosest tol at which the release is as accurate as `ours`, if that is not the job's."""
    for factor in LOOSER:
        theirs = run(release, name, "waves", factor * ours["tol"])
        if theirs["converged"] and true_error(theirs, exact) <= true_error(ours, exact):
            return float(factor * ours["tol"])
    return None


def contest(name: str, release: Path) -> list[dict[str, Any]]:
    """The median run of each contender. They take turns, so that all meet the same noise."""
    contenders: dict[str, tuple[Any, ...]] = {
        "solve": (ROOT, name, "solve"),
        "waves": (ROOT, name, "waves"),
        "released waves": (release, name, "waves"),
    }
    ours = run(*contenders["solve"])
    exact = reference(jobs.JOBS[name], ours["tol"])
    if name not in jobs.MORE and (tol := matching_tol(name, release, exact, ours)):
        contenders["matched"] = (release, name, "waves", tol)

    runs: dict[str, list[dict[str, Any]]] = {contender: [] for contender in contenders}
    for _ in range(REPEATS):
        for contender, arguments in contenders.items():
            if all(done["seconds"] < QUICK for done in runs[contender]):
                runs[contender].append(run(*arguments))

    group = "hard" if name in jobs.HARD else "others" if name in jobs.OTHERS else "more"
    about, rows = {"job": name, "group": group, "bands": jobs.JOBS[name].n_bands}, []
    for contender, done in runs.items():
        row = sorted(done, key=lambda one: one["seconds"])[len(done) // 2]
        if "energies" in row:
            row["true"] = true_error(row, exact)
            del row["energies"]
        rows.append(about | {"method": contender} | row)
    return rows


def hard() -> list[dict[str, Any]]:
    with TemporaryDirectory() as folder:
        unpack_release(Path(folder))
        return [row for name in jobs.JOBS for row in contest(name, Path(folder))]
