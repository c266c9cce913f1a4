"""The two-network PINN, against the plain loop of Part I."""

import time
import warnings
from typing import Any

import numpy as np
import torch

import bloch_nb as bn
from benchmarks.measure import DEVICE, timed
from bloch_nb.numerics.bands import Bands
from bloch_nb.pinn.task import PINNTask
from bloch_nb.pinn.train import TwoNetworks
from bloch_nb.tutorial.training import PUBLISHED, build, train_epoch

PUBLISHED_ERROR = 0.15  # the best mean error that the published recipe's 1000 epochs end with


def step() -> dict[str, float]:
    """Seconds for one published step, in rounds that take turns."""
    task = PINNTask(bn.example("free"), bn.Recipe.published(), 0, DEVICE)
    wave, energy = (network.to(DEVICE) for network in build(PUBLISHED))
    adam = torch.optim.Adam([*wave.parameters(), *energy.parameters()], PUBLISHED.first_rate)

    def nested() -> None:
        train_epoch(wave, energy, adam, task.points.r[:, 0], task.points.k[:, 0], PUBLISHED)

    # A layer takes three products: forward, and the gradients of its input and its weights.
    layers = [
        (20_000, 128, torch.complex64, 4),
        (10_000, 128, torch.complex64, 4),
        (5000, 384, torch.float32, 3),
    ]
    operands = [
        (
            torch.randn(rows, n, dtype=dtype, device=DEVICE),
            torch.randn(n, n, dtype=dtype, device=DEVICE),
            count,
        )
        for rows, n, dtype, count in layers
    ]

    def products() -> None:
        for x, W, count in operands:
            for layer in range(count):
                x @ W.T, x.T @ x
                if layer or not x.is_complex():  # the features need no gradient
                    x @ W

    works = {"nested": nested, "forward": lambda: task.epoch(0), "products": products}
    rounds = [{name: timed(work, 3)[0] for name, work in works.items()} for _ in range(7)][1:]
    return {name: float(np.median([r[name] for r in rounds])) for name in works}


def tuned() -> list[dict[str, Any]]:
    """Whole runs of the tuned recipe, with the time at which each first beat the published one."""
    rows, k = [], np.random.default_rng(2027).uniform(-np.pi, np.pi, (2000, 2))
    for name, seed in [
        ("free", 0),
        ("free", 1),
        ("free", 2),
        ("cosine", 0),
        ("smooth", 0),
        ("honeycomb", 0),
    ]:
        crystal, passed = bn.example(name), []
        exact = bn.compress(bn.plane_waves(crystal, 6)).energies(k)

        def watch(run: bn.Run, crystal=crystal, exact=exact, passed=passed) -> bool:
            if run.epoch % 20 == 0:
                E = Bands(TwoNetworks(crystal, run.model, bn.Recipe()), "", 1).energies(k[:200])
                if abs(E - exact[:200]).mean() < PUBLISHED_ERROR:
                    passed.append(time.perf_counter())
            return bool(passed)

        with warnings.catch_warnings(action="ignore", category=bn.ConvergenceWarning):
            seconds, bands = timed(
                lambda c=crystal, s=seed: bn.train_pinn(c, seed=s, progress=False)
            )
            if name == "free":
                start = time.perf_counter()
                bn.train_pinn(crystal, seed=seed, progress=False, callbacks=[watch])
        error = abs(bands.energies(k) - exact[:, : bands.n_bands])
        row = {
            "crystal": name,
            "seed": seed,
            "seconds": seconds,
            "epochs": len(bands.history["total"]),
        }
        row |= {
            "mean": error.mean(),
            "largest": error.max(),
            "estimate": bands.error,
            "converged": bands.converged,
        }
        if name == "free":
            r = torch.tensor(k % 1).to(bands.model.wave.a)
            row |= {
                "modulus": (bands.model.wave(r, 0 * r).abs() - 1).abs().max().item(),
                "to_published": passed[0] - start,
            }
        rows.append(row)
    return rows
