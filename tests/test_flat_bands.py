"""Masses, velocities and curvatures that a solver's `error` would swamp."""

import numpy as np
import pytest
from cases import HEXAGONAL, SQUARE, solved, solvers, wells
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import mathieu_a, mathieu_b

import bloch_nb as bn


def mathieu_width(amplitude):
    """The width of the lowest band of amplitude × cos 2πx. A flat band is a pure cosine."""
    q = amplitude / np.pi**2
    return np.pi**2 / 2 * (mathieu_b(1, q) - mathieu_a(0, q))


@pytest.mark.parametrize("solver", solvers)
def test_the_mass_of_a_deep_egg_box(solver):
    bands = solver(bn.egg_box(300, 300), 1)
    assert_allclose(bn.effective_mass(bands, [0, 0], 0) / 4.8325e6, np.eye(2), atol=0.005)
    assert_allclose(
        bn.effective_mass(bands, [np.pi, 0], 0).diagonal(), [-4.8325e6, 4.8325e6], 0.005
    )


def test_each_axis_has_its_own_mass_whatever_the_tolerance():
    mass = bn.effective_mass(bn.plane_waves(bn.egg_box(450, 100), 1, tol=0.1), [0, 0], 0)
    assert_allclose(mass.diagonal(), 2 / mathieu_width(np.array([450, 100])), rtol=0.01)


def test_the_mass_of_a_deep_hexagonal_well_survives_a_file(tmp_path):
    bands = bn.plane_waves(wells(HEXAGONAL, [((0, 0), -500, 0.13)]), 1)
    bands.save(tmp_path / "well.npz")
    for result in (bands, bn.load(tmp_path / "well.npz")):
        assert_allclose(bn.effective_mass(result, [0, 0], 0) / 2.18e6, np.eye(2), atol=0.005)


def test_the_mass_behind_a_high_step():
    height, wall = 1000, 0.4

    def cos_k(E):  # Kronig and Penney's
        q, kappa = np.sqrt(2 * E), np.sqrt(2 * (height - E))
        mixed = (kappa / q - q / kappa) / 2 * np.sin(q * (1 - wall)) * np.sinh(kappa * wall)
        return np.cos(q * (1 - wall)) * np.cosh(kappa * wall) + mixed

    E = brentq(cos_k, 1, np.pi**2 / 2 / (1 - wall) ** 2)
    exact = -(cos_k(E + 1e-4) - cos_k(E - 1e-4)) / 2e-4
    chain = bn.Crystal(bn.Lattice.line(), bn.potentials.kronig_penney(height, wall))
    assert_allclose(bn.effective_mass(bn.plane_waves(chain, 1), 0, 0), exact, rtol=0.01)


def test_a_gap_under_the_solvers_error_still_gives_a_mass():
    weak = bn.plane_waves(bn.Crystal(bn.Lattice.line(), bn.potentials.cosine(1e-5)), 2)
    assert_allclose(bn.effective_mass(weak, np.pi, 1), 1e-5 / (2 * np.pi**2), rtol=0.01)


def test_no_mass_beyond_rounding_or_where_bands_touch():
    deepest = bn.plane_waves(bn.Crystal(bn.Lattice.line(), bn.potentials.cosine(2000)), 1)
    with pytest.raises(ValueError, match="Double precision"):
        bn.effective_mass(deepest, 0, 0)
    with pytest.raises(ValueError, match="touches band 2"):
        bn.effective_mass(solved("cosine"), [0, 0], 1)


@pytest.mark.parametrize("n_k", [1, 400])
def test_the_velocity_of_a_flat_band(n_k):
    k = np.random.default_rng(0).uniform(-9, 9, (n_k, 2))
    v = bn.velocity(bn.plane_waves(bn.egg_box(300, 300), 1), k)[:, 0]
    assert_allclose(v / (mathieu_width(300) / 2), np.sin(k), atol=0.005)


def test_the_berry_curvature_of_a_flat_band():
    terms, k = {(1, 0): 45, (0, 1): 40, (1, 1): 15j}, np.array([0.9, 1.7])
    m = np.indices((19, 19)).reshape(2, -1).T - 9
    q, step = k + 2 * np.pi * m, m[:, None] - m
    V = sum(c * (step == index).all(-1) for index, c in terms.items())
    E, C = np.linalg.eigh(np.diag((q**2).sum(1) / 2) + V + V.conj().T)
    x, y = (q.T * C[:, 0]) @ C[:, 1:].conj() / (E[0] - E[1:])
    bands = bn.solve(bn.Crystal(SQUARE, bn.potentials.fourier(terms)), 1)
    assert_allclose(bn.berry_curvature(bands, k, 0), -2 * np.vdot(x, y).imag, rtol=0.01)


@pytest.mark.parametrize("solver", solvers)
@pytest.mark.parametrize("n_bands", [1, 2, 5, 6, 9])
def test_a_groups_velocity_does_not_depend_on_where_the_bands_end(solver, n_bands):
    bands = solved("free", solver, n_bands)
    assert_allclose(bn.velocity(bands, [np.pi, np.pi]), 0, atol=1e-3)
    # On the zone's edge the free bands come in pairs, with opposite slopes across it.
    along = 1 + 2 * np.pi * np.array([0, 0, -1, -1, 1, 1, 0, 0, -1])
    assert_allclose(
        bn.velocity(bands, [np.pi, 1])[0].T, [0 * along[:n_bands], along[:n_bands]], atol=0.02
    )


@pytest.mark.filterwarnings("ignore::bloch_nb.ConvergenceWarning")
def test_a_gap_that_only_sampling_opened_gives_no_mass():
    disc = bn.Crystal(SQUARE, lambda x, y: -200.0 * (np.hypot(x % 1 - 0.437, y % 1 - 0.5) < 0.3))
    with pytest.raises(ValueError, match="touch"):
        bn.effective_mass(bn.plane_waves(disc, 3, tol=0.1), [0, 0], 1)


def test_the_mass_of_a_flat_band_in_three_dimensions():
    crystal = bn.Crystal(bn.Lattice(np.eye(3)), bn.potentials.cosine(150))
    mass = bn.effective_mass(bn.plane_waves(crystal, 1, tol=0.1), [0, 0, 0], 0)
    assert_allclose(mass * mathieu_width(150) / 2, np.eye(3), atol=0.01)
