"""The same work on a machine's CPU and on its GPU."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import bloch_nb as bn
from benchmarks import jobs
from benchmarks.measure import timed
from bloch_nb.numerics.parallel import in_chunks

REPEATS = 3
EPOCHS = 100
EIGENPROBLEMS = [(2000, 24), (2000, 48), (32, 128), (1, 600)]  # how many matrices, and their rows


def on_both(work: str, run: Callable[..., Any]) -> dict[str, Any]:
    """The median seconds of `run` on each device, after a first run that warms it up."""
    row: dict[str, Any] = {"work": work}
    for device in ("cpu", "cuda"):
        run(device=device)
        row[device] = timed(partial(run, device=device), REPEATS)[0]
    return row


def eigenproblems(count: int, rows: int) -> dict[str, Any]:
    """A batch of Hermitian matrices: shared among the cores, or given to the GPU in one call."""
    on_cpu = torch.randn(count, rows, rows, dtype=torch.complex128)
    on_gpu = on_cpu.cuda()

    def run(device: str) -> Any:
        if device == "cuda":
            return torch.linalg.eigh(on_gpu)
        return in_chunks(lambda i: torch.linalg.eigh(on_cpu[i]), count, rows**2)

    return on_both(f"`eigh`, {count} of {rows} × {rows}", run)


def devices() -> list[dict[str, Any]]:
    rows = []
    for name, job in jobs.HARD.items():
        solve = partial(bn.solve, job.crystal(), job.n_bands, job.tol, progress=False)
        rows.append(on_both(f"`solve`, {name}", solve))
    train = partial(bn.train_pinn, bn.example("cosine"), epochs=EPOCHS, tol=1e-4, progress=False)
    with warnings.catch_warnings(action="ignore", category=bn.ConvergenceWarning):
        rows.append(on_both(f"`train_pinn`, {EPOCHS} epochs", train))
    return rows + [eigenproblems(*size) for size in EIGENPROBLEMS]
