"""Vector potentials, components and varying masses: known energies, and the symmetries of H."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import unitary_group

import bloch_nb as bn
from benchmarks.campaign import known
from benchmarks.campaign.case import typed
from benchmarks.campaign.judge import LEAST_RATIO
from benchmarks.campaign.known import SQUARE, WANG, WU

RASHBA, RASHBA_K = 0.8, np.array([[0, 0], [0.8, 0], [-0.3, 1.1], [1.5, -0.4]])
RASHBA_Q = np.linalg.norm(RASHBA_K, axis=1, keepdims=True)
# Each problem, some k, the energies there, and how well those are known. They are from closed
# forms, and from dense plane waves that were written apart from both the package and the references.
# fmt: off
KNOWN = {
    "magnetic": (
        known.magnetic_lattice(), [[1, 2], [-1, -2]],
        [[-1.70353, 7.93766, 13.16329, 21.65513], [-2.65527, 10.72143, 14.23633, 22.00990]], 1e-5,
    ),
    "rashba": (
        known.rashba(RASHBA), RASHBA_K,
        RASHBA_Q**2 / 2 + RASHBA**2 + RASHBA * RASHBA_Q * [-1, 1], 1e-9,
    ),
    "wu": (
        known.mote2(WU, n_bands=3), [[0, 0], WU.kappas[0]],
        [[-22.9925, -21.2526, -17.0423], [-22.7323, -22.1733, -15.3002]], 1e-4,
    ),
    "wang": (
        known.mote2(WANG, n_bands=3), [[0, 0], WANG.kappas[0]],
        [[-28.0437, -5.0747, 3.0906], [-36.8968, -17.9719, 36.8001]], 1e-4,
    ),
    "superlattice": (
        known.superlattice(), [[0], [np.pi / 7.5]],
        [[59.71029, 395.70253], [96.91312, 237.05501]], 2e-5,
    ),
    "dot": (known.two_mass_dot(tol=0.3), [[0, 0]], [[73.2317]], 1e-3),
    "smooth mass": (known.smooth_mass(), [[1, 2]], [[0.05161, 7.39547, 17.29613, 24.71213]], 1e-5),
}
# fmt: on
solvers = pytest.mark.parametrize("solver", [bn.solve, bn.plane_waves])
SOME_K = np.random.default_rng(0).uniform(-4, 4, (8, 2))


def solved(case, solver):
    return solver(case.crystal(), case.n_bands, case.tol)


def assert_true(bands, k, right, doubt):
    """`bands` has converged, to energies that are as close to `right` as it claims."""
    true = np.abs(bands.energies(k)[:, : np.shape(right)[1]] - right).max() - doubt
    assert bands.converged
    assert true <= bands.tol
    assert bands.error >= LEAST_RATIO * true


@cache
def truth(name):
    """Some k across the zone, the reference's energies there, and their doubt."""
    case = KNOWN[name][0]
    reference = case.reference()
    k = SOME_K / np.linalg.norm(reference.vectors[0])
    return k, *reference.levels(k, case.n_bands, case.tol / 50)


@pytest.mark.parametrize("name", KNOWN)
def test_the_references_give_the_known_energies(name):
    case, k, right, doubt = KNOWN[name]
    E, _ = case.reference().levels(np.array(k, dtype=float), np.shape(right)[1], doubt / 10)
    assert_allclose(E, right, atol=doubt, rtol=0)


@solvers
@pytest.mark.parametrize("name", KNOWN)
def test_the_solvers_give_the_known_energies(name, solver):
    case, *known_values = KNOWN[name]
    assert_true(solved(case, solver), *known_values)


@solvers
def test_two_bands_of_mote2_touch_at_1_740_degrees(solver):
    def gap(theta):
        return np.ptp(solved(known.mote2(n_bands=3, theta=theta), solver).energies([0, 0])[0, 1:])

    assert gap(1.740) < 3e-3 < gap(1.739)  # in meV; each energy is good to 1e-3


@solvers
def test_one_mass_makes_the_first_miniband_36_percent_too_wide(solver):
    bands = solved(known.superlattice(barrier_mass=known.GAAS), solver)
    width = np.ptp(bands.energies([0, np.pi / 7.5])[:, 0])
    assert width / (96.91312 - 59.71029) == pytest.approx(1.36, abs=0.005)


@solvers
def test_a_periodic_gradient_in_the_vector_potential_changes_no_energy(solver):
    def A(r):  # with the gradient of 0.3 sin 2π(x + y) + 0.2 cos 2πx
        x, y = 2 * np.pi * r.T
        both = 0.3 * np.cos(x + y)
        return known.magnetic_A(r) + 2 * np.pi * np.column_stack([both - 0.2 * np.sin(x), both])

    crystal = bn.Crystal(SQUARE, typed(known.magnetic_V), vector_potential=typed(A))
    assert_true(solver(crystal, 4, 1e-3), *truth("magnetic"))


@solvers
def test_a_constant_vector_potential_shifts_k(solver):
    shift = np.array([40.0, -17.5])
    A = typed(lambda r: known.magnetic_A(r) + shift)
    crystal = bn.Crystal(SQUARE, typed(known.magnetic_V), vector_potential=A)
    k, E, doubt = truth("magnetic")
    assert_true(solver(crystal, 4, 1e-3), k + shift, E, doubt)


@solvers
def test_a_constant_unitary_change_of_components_changes_no_energy(solver):
    U = unitary_group.rvs(2, random_state=0)
    V = typed(lambda r: U @ WU.potential(r) @ U.conj().T)
    A = [(U * kappa @ U.conj().T).tolist() for kappa in WU.kappas.T]
    crystal = bn.Crystal(WU.vectors, V, WU.mass, "meV/nm", vector_potential=A)
    assert_true(solver(crystal, 3, 1e-3), *truth("wu"))
