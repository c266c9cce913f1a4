"""`converged` means within `tol`: for every member of a family, and with a state hidden in a cage."""

import numpy as np
import pytest

import bloch_nb as bn
from benchmarks.campaign import known
from benchmarks.campaign.judge import Truth, judge

CAGED = -112.874  # the level in the cage of `known.chain`; an open well's is 14.7 higher
solvers = pytest.mark.parametrize("solver", [bn.solve, bn.plane_waves])


def test_a_family_is_right_between_the_members_that_it_trained_on():
    case = known.passing_wells()
    family = bn.solve_family(case.crystal, case.ranges, case.n_bands)
    assert family.converged
    for p in [0.4, *np.linspace(0.1, 0.9, 14)]:
        truth = Truth(case.reference(p), n_k=12)
        for member in (family.quick_bands, family.bands):
            verdict = truth.verdict(member.__name__, member(p=p))
            assert not verdict.faults, f"p = {p}: {verdict}"


@pytest.mark.parametrize(
    "case",
    [
        known.passing_wells((-60, 0.08), (-250, 0.025), ends=(0.2, 0.8), n_bands=1),
        known.passing_wells((-120, 0.04), (150, 0.035), ends=(-0.3, 0.4), n_bands=3),
    ],
    ids=["a deeper well", "a barrier that crosses the well"],
)
def test_other_families_are_right_throughout(case):
    verdicts = judge(case)
    assert len(verdicts) == 2
    assert not [str(v) for v in verdicts if v.faults]


@solvers
@pytest.mark.parametrize(
    ("sites", "n_bands"),
    [("OOOOODDDDC", 1), ("ODCOD", 4), ("OOOOOOOOOOOC", 1)],
)
def test_a_caged_ground_state_is_found(sites, n_bands, solver):
    case = known.chain(sites, n_bands)
    bands = solver(case.crystal(), n_bands, case.tol)
    assert bands.energies(0)[0, 0] == pytest.approx(CAGED, abs=case.tol + 5e-4)
    verdict = Truth(case.reference(), n_k=5).verdict(solver.__name__, bands)
    assert not verdict.faults, str(verdict)
