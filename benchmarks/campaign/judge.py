"""Solve a crystal through public calls, and compare what each result claims with the truth."""

import itertools
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.stats import qmc

import bloch_nb as bn
from benchmarks.campaign.case import Case
from benchmarks.campaign.references import Reference
from benchmarks.campaign.references.zone import trial_k

SOLVERS = ("solve", "plane_waves", "compress", "train_pinn", "quick_bands", "family.bands")
LEAST_RATIO = 0.9  # of `error` to the true error
DOUBT_GOAL, MOST_DOUBT = 1 / 50, 1 / 20  # the reference's own error, as a share of tol
FEW_K, MANY_WAVES = 21, 200  # plane waves solve afresh at each k, so a large basis gets only a few
MEMBERS, MEMBER_K = 24, 32  # of a family, beside the corners of its ranges; and the k for each


@dataclass(frozen=True)
class Verdict:
    """One result's claims, and the truth."""

    solver: str
    converged: bool = False
    tol: float = np.nan
    error: float = np.nan
    true: float = np.nan
    doubt: float = np.nan  # of the reference
    seconds: float = 0.0  # of CPU time, with the crystal's set-up
    remark: str = ""
    raised: bool = False

    @property
    def wrong(self) -> bool:
        return self.converged and not self.true <= self.tol

    @property
    def understated(self) -> bool:
        return self.error < LEAST_RATIO * (self.true - self.doubt)

    @property
    def ratio(self) -> float:
        """`error` over the true error, where the reference is sharp enough to measure that."""
        return self.error / self.true if self.true > 3 * self.doubt else np.nan

    @property
    def faults(self) -> list[str]:
        found = {
            "WRONG": self.wrong,
            "UNDERSTATED": self.understated,
            "RAISED": self.raised,
            "unconverged": not self.converged and not self.raised,
        }
        return [fault for fault, is_found in found.items() if is_found]

    def __str__(self) -> str:
        numbers = f"tol {self.tol:.1e}  error {self.error:.1e}  true {self.true:.1e}"
        words = " ".join([*self.faults, self.remark])
        return f"{self.solver:12} {numbers} ± {self.doubt:.0e} {self.seconds:5.1f} s  {words}"


class Truth:
    """A reference's energies at the trial k, which are found once for each request."""

    def __init__(self, reference: Reference, seed: int = 0, n_k: int | None = None) -> None:
        self.k = trial_k(reference.vectors, np.random.default_rng(seed))[:n_k]
        self.levels = cache(partial(reference.levels, self.k))

    def verdict(
        self, solver: str, bands: bn.Bands, seconds: float = 0, remark: str = ""
    ) -> Verdict:
        E, doubt = self.levels(bands.n_bands, DOUBT_GOAL * bands.tol)
        if not doubt < MOST_DOUBT * bands.tol:
            raise ArithmeticError(f"The reference is good to {doubt:.1e}, for tol={bands.tol:.1e}.")
        n_k = FEW_K if solver == "plane_waves" and bands.n_waves > MANY_WAVES else None
        true = np.abs(bands.energies(self.k[:n_k]) - E[:n_k]).max()
        numbers = map(float, (bands.tol, bands.error, true, doubt, seconds))
        return Verdict(solver, bool(bands.converged), *numbers, remark)


def clocked(work: Callable):
    start = time.process_time()
    return work(), time.process_time() - start


def judge_crystal(case: Case, solvers: Sequence[str], seed: int):
    truth, request = Truth(case.reference(), seed), (case.n_bands, case.tol)
    crystal, set_up = clocked(case.crystal)
    if "plane_waves" in solvers or "compress" in solvers:
        waves, seconds = clocked(lambda: bn.plane_waves(crystal, *request))
    if "plane_waves" in solvers:
        yield truth.verdict("plane_waves", waves, set_up + seconds)
    if "compress" in solvers:
        small, more = clocked(lambda: bn.compress(waves))
        yield truth.verdict("compress", small, set_up + seconds + more)
    if "solve" in solvers:
        bands, seconds = clocked(lambda: bn.solve(crystal, *request, progress=False))
        yield truth.verdict("solve", bands, set_up + seconds)
    if "train_pinn" in solvers:
        bands, seconds = clocked(lambda: bn.train_pinn(crystal, progress=False))
        yield truth.verdict("train_pinn", bands, set_up + seconds)


def members(ranges: dict, seed: int) -> list[dict[str, float]]:
    """The corners of the ranges, and members that are spread evenly between them."""
    corners = list(itertools.product((0, 1), repeat=len(ranges)))
    between = qmc.Halton(len(ranges), seed=seed).random(MEMBERS)
    values = qmc.scale([*corners, *between], *zip(*ranges.values(), strict=True))
    return [dict(zip(ranges, row.tolist(), strict=True)) for row in values]


def judge_family(case: Case, solvers: Sequence[str], seed: int):
    """One verdict for each way to get a member's bands: that on the worst member."""
    request = case.ranges, case.n_bands, case.tol
    family, seconds = clocked(lambda: bn.solve_family(case.crystal, *request, progress=False))
    ways = {"quick_bands": family.quick_bands, "family.bands": family.bands}
    verdicts = {solver: [] for solver in solvers}
    for values in members(case.ranges, seed):
        truth = Truth(case.reference(**values), seed, MEMBER_K)
        where = "at " + ", ".join(f"{name}={value:.6g}" for name, value in values.items())
        for solver in solvers:
            verdicts[solver].append(truth.verdict(solver, ways[solver](**values), seconds, where))

    def badness(v: Verdict):
        return v.wrong, v.understated, not v.converged, (v.true - v.doubt) / max(v.error, 1e-300)

    for found in verdicts.values():
        yield max(found, key=badness)


def judge(case: Case, solvers: Sequence[str] = SOLVERS, seed: int = 0) -> list[Verdict]:
    """The verdicts on those of `solvers` that take this case. An exception counts against every
    one of them that had not finished."""
    if case.ranges:
        run, able = judge_family, ["quick_bands", "family.bands"]
    else:
        run, able = judge_crystal, ["plane_waves", "compress", "solve"] + case.pinn * ["train_pinn"]
    solvers, verdicts = [solver for solver in able if solver in solvers], []
    if not solvers:
        return []
    with warnings.catch_warnings(action="ignore", category=bn.ConvergenceWarning):
        try:
            for verdict in run(case, solvers, seed):
                verdicts.append(verdict)
        except Exception as error:
            left = solvers[len(verdicts) :]
            verdicts += [Verdict(solver, remark=f"{error!r:.300}", raised=True) for solver in left]
    return verdicts
