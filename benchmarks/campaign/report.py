"""Run many crystals, and count the verdicts."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.campaign.draw import NAMES, draw, kind_of
from benchmarks.campaign.judge import SOLVERS, Verdict, judge

Results = list[tuple[str, Verdict]]  # each with its crystal's name


def use_one_thread() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)


def run_one(name: str, seed: int, solvers: Sequence[str]) -> Results:
    case = draw(name, seed)
    verdicts = judge(case, solvers, seed)
    about = f"[{NAMES[name]}-D, {case.n_bands} bands, {case.note}]"
    for verdict in verdicts:
        print(f"{name:19} {verdict} {about}", flush=True)
    return [(name, verdict) for verdict in verdicts]


def run(names: Sequence[str], seed: int, processes: int, solvers=SOLVERS) -> Results:
    """Judge the named crystals, in processes of one thread each, with a line for each result."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(processes, context, use_one_thread) as pool:
        batches = pool.map(partial(run_one, seed=seed, solvers=solvers), names)
        return [result for batch in batches for result in batch]


def tally(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    ratios = [v.ratio for v in verdicts if np.isfinite(v.ratio)]
    return {
        "drawn": len(verdicts),
        "converged": sum(v.converged for v in verdicts),
        "wrong": sum(v.wrong for v in verdicts),
        "understated": sum(v.understated for v in verdicts),
        "raised": sum(v.raised for v in verdicts),
        "least ratio": min(ratios, default=None),
        "median ratio": float(np.median(ratios)) if ratios else None,
        "seconds": sum(v.seconds for v in verdicts),
    }


def counts(results: Results) -> list[dict[str, Any]]:
    """A row for each kind and solver, and then one of the kind "all" for each solver."""
    rows = []
    for kind in [*dict.fromkeys(kind_of(name) for name, _ in results), "all"]:
        for solver in SOLVERS:
            found = [
                v for name, v in results if v.solver == solver and kind in (kind_of(name), "all")
            ]
            if found:
                rows.append({"kind": kind, "solver": solver} | tally(found))
    return rows


def table(rows: list[dict[str, Any]]) -> str:
    def text(value: Any) -> str:
        return f"{value:.3g}" if isinstance(value, float) else "-" if value is None else str(value)

    lines = [list(rows[0]), *([text(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
