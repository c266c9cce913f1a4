"""Accuracy and honesty of `solve`, `plane_waves` and `compress`."""

import numpy as np
import pytest
import torch
from cases import (
    KINDS,
    LEVELS,
    SILICON,
    SQUARE,
    dense_levels,
    each_kind,
    grid,
    random_k,
    solved,
    solvers,
    wells,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import mathieu_a, mathieu_b

import bloch_nb as bn
from bloch_nb.basis.network import basis_loss
from bloch_nb.model.hamiltonian import Hamiltonian
from bloch_nb.numerics.bands import solver_of
from bloch_nb.numerics.estimate import estimate

both = pytest.mark.parametrize("solver", solvers)


@both
@pytest.mark.parametrize(
    ("name", "tol"),
    [
        ("cosine", 1e-4),
        ("atom", 1e-4),
        ("honeycomb", 1e-3),
        ("sharp", 1e-2),
        ("sharp", 1e-3),
        ("muffin", 1e-2),
        ("muffin", 1e-3),
    ],
)
def test_known_levels(solver, name, tol):
    bands, known = solved(name, solver, 8, tol), 5e-4 if name == "muffin" else 2e-5
    E = bands.energies(bands.crystal.lattice.k_cartesian(list(LEVELS[name])))
    error = abs(E - list(LEVELS[name].values())).max()
    assert bands.converged and error < tol + known and 0.9 * (error - known) < bands.error


@both
def test_mathieu(solver):
    q, E = 10 / np.pi**2, solved("mathieu", solver, 4, 1e-6).energies([0, np.pi])
    centre = [mathieu_a(0, q), mathieu_b(2, q), mathieu_a(2, q), mathieu_b(4, q)]
    edge = [mathieu_b(1, q), mathieu_a(1, q), mathieu_b(3, q), mathieu_a(3, q)]
    assert_allclose(E, np.pi**2 / 2 * np.array([centre, edge]), atol=1e-6, rtol=0)


@both
def test_kronig_penney(solver):
    E = solved("kronig-penney", solver, 4, 1e-4).energies([0, np.pi])
    assert_allclose(
        np.sort(E[:, :2].ravel()), [4.005350539, 6.509034235, 12.809123942, 24.424038301], atol=1e-4
    )


@both
def test_silicon(solver):
    bands = solved("silicon", solver, 8, 0.01)
    points = bn.special_points(bands.crystal.lattice)
    top = bands.energies(points["Γ"])[0, 3]
    for name, levels in SILICON.items():
        assert_allclose(bands.energies(points[name])[0, : len(levels)] - top, levels, atol=0.01)


@pytest.mark.parametrize(("d", "n"), [(2, 40), (3, 8)])
def test_a_separable_crystal_is_a_sum_of_chains(d, n):
    lattice = bn.Lattice(np.eye(d))
    k, chain = random_k(lattice, 20), solved("mathieu", bn.plane_waves, 12, 1e-7)
    sums = np.zeros((len(k), 1))
    for axis in k.T:
        sums = (sums[:, :, None] + chain.energies(axis)[:, None]).reshape(len(k), -1)
    bands = bn.solve(bn.Crystal(lattice, bn.potentials.cosine(10)), n, tol=1e-2)
    assert_allclose(bands.energies(k), np.sort(sums)[:, :n], atol=1e-2, rtol=0)


def random_wells(rng, narrowest):
    lattice = bn.Lattice.oblique(1, rng.uniform(0.7, 1.8), rng.uniform(55, 120))
    widths = rng.uniform(narrowest, 0.2, rng.integers(1, 5))
    return lattice, [(rng.random(2), rng.uniform(-1.2, 0.6) / s**2, s) for s in widths]


@pytest.mark.parametrize("seed", range(5))
def test_the_error_is_true_on_random_crystals(seed):
    lattice, rows = random_wells(np.random.default_rng(seed), 0.07)
    k = random_k(lattice, 3, seed)
    exact = dense_levels(lattice.vectors, rows, k, 88)
    for solver in solvers:
        bands = solver(wells(lattice, rows))
        excess = bands.energies(k) - exact
        assert (
            bands.converged
            and excess.min() > -1e-6
            and excess.max() < min(bands.tol, bands.error / 0.9)
        )


@given(st.integers(0, 10**6))
def test_bands_do_not_depend_on_how_a_crystal_is_written(seed):
    rng = np.random.default_rng(seed)
    lattice, rows = random_wells(rng, 0.12)
    bands, k = bn.solve(wells(lattice, rows), 4), random_k(lattice, 10, seed)
    E = bands.energies(k)
    assert_allclose(
        bands.energies(k + lattice.k_cartesian(rng.integers(-5, 6, (10, 2)))), E, atol=1e-9
    )
    assert_allclose(bands.energies(-k), E, atol=1e-9)

    t, origin, shear = (
        rng.uniform(0, 6),
        rng.random(2),
        np.array([[1, 0], [rng.integers(-3, 4), -1]]),
    )
    turn = np.array([[np.cos(t), np.sin(t)], [-np.sin(t), np.cos(t)]])
    for vectors, centres, q in [
        (lattice.vectors, lambda c: c + origin, k),
        (lattice.vectors @ turn, lambda c: c, k @ turn),
        (shear @ lattice.vectors, lambda c: c @ np.linalg.inv(shear), k),
    ]:
        other = wells(bn.Lattice(vectors), [(centres(c), h, s) for c, h, s in rows])
        assert_allclose(bn.solve(other, 4).energies(q), E, atol=bands.tol, rtol=0)


@both
@pytest.mark.filterwarnings("ignore::bloch_nb.ConvergenceWarning")
@pytest.mark.parametrize("width", [0.01, 0.003, 0.0005])
def test_a_very_narrow_well_is_resolved_or_reported(solver, width):
    # Its one bound state scales as 1/σ², so a wide well gives the answer.
    exact = (
        dense_levels(np.eye(2), [((0, 0), -2 / 0.07**2, 0.07)], [0, 0], 100, 1)[0, 0]
        * (0.07 / width) ** 2
    )
    bands = solver(
        wells(SQUARE, [((0.37, 0.61), -2 / width**2, width)]), 2, tol=1.0, max_waves=3000
    )
    error = abs(bands.energies([0, 0])[0, 0] - exact) - 1e-4 * abs(exact)
    assert 0.9 * error < bands.error and (error < 1 or not bands.converged)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"epochs": 0}, "Raise epochs"),
        ({"epochs": 3}, "Raise epochs"),
        ({"max_waves": 250}, "Raise max_waves"),
    ],
)
def test_a_spent_budget_gives_a_warning_and_a_true_error(options, remedy):
    with pytest.warns(bn.ConvergenceWarning, match=remedy):
        bands = bn.solve(bn.example("sharp"), **options)
    error = abs(
        bands.energies(SQUARE.k_cartesian(list(LEVELS["sharp"]))) - list(LEVELS["sharp"].values())
    ).max()
    assert not bands.converged and bands.error > 0.9 * error


def test_the_estimate_finds_a_lower_state_that_was_missed():
    waves, gamma = solver_of(solved("hidden", bn.plane_waves, 2)), torch.zeros(1, 2).double()
    E, u = waves.states(gamma)
    found = estimate(waves.crystal, gamma, waves.G, u[:, 1:2], E[:, 1:2], tol=1e-3)
    assert_allclose(found.excess, E[0, 1] - E[0, 0], rtol=0.05)


def test_the_gradient_of_the_basis_loss_is_that_of_the_energies():
    small = Hamiltonian(bn.example("smooth"), cutoff=20, exact=False)
    samples, nudge = torch.from_numpy(
        np.random.default_rng(0).normal(size=(2, 12, small.grid.size))
    )
    k = torch.tensor([[0.0, 0.0], [1.0, 2.0]], dtype=torch.float64)
    basis_loss(small, samples.requires_grad_(), k, 3)[0].backward()
    up, down = (basis_loss(small, samples + h * nudge, k, 3)[1].sum() for h in (1e-6, -1e-6))
    assert_allclose((samples.grad * nudge).sum(), (up - down) / 2e-6, rtol=1e-5)


def test_that_gradient_is_finite_when_the_last_band_is_degenerate():
    empty = Hamiltonian(bn.example("free"), cutoff=35)
    waves = torch.from_numpy(empty.grid.r @ empty.grid.G[:9].T + 1).cos().T.requires_grad_()
    loss, E, _ = basis_loss(empty, waves, torch.zeros(1, 2, dtype=torch.float64), 3)
    loss.backward()
    assert_allclose(E[0, 1:], 2 * np.pi**2)  # two of four equal levels
    assert waves.grad.isfinite().all()


def test_solve_uses_no_plane_wave_solution(monkeypatch):
    monkeypatch.setattr("bloch_nb.numerics.waves.PlaneWaves.__init__", None)
    assert bn.solve(bn.example("honeycomb")).converged


@pytest.mark.parametrize("name", ["smooth", "honeycomb"])
def test_wavefunctions_are_orthonormal_and_span_the_reference(name):
    lattice = bn.example(name).lattice
    k, r = random_k(lattice, 3), grid(lattice, 40)
    u, exact = (
        solved(name).wavefunctions(k, r),
        solved(name, bn.plane_waves, 12, 1e-6).wavefunctions(k, r),
    )
    weight = lattice.volume / len(r)
    assert_allclose(weight * u.conj() @ u.mT, [np.eye(8)] * 3, atol=1e-9)
    assert_allclose(np.linalg.svd(weight * u.conj() @ exact.mT)[1], 1, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [(0.4, -1.3), (0, 0), (np.pi, 0), (np.pi, np.pi)])
def test_a_shift_by_g_puts_its_phase_on_u(kind, k):
    bands, G, r = each_kind(kind), SQUARE.k_cartesian([-1, 3]), grid(SQUARE, 4)
    assert_allclose(
        bands.wavefunctions(k + G, r), np.exp(-1j * r @ G) * bands.wavefunctions(k, r), atol=1e-8
    )


@pytest.mark.parametrize("kind", ["solve", "waves", "compressed"])
def test_the_hamiltonian_and_its_gradient(kind):
    bands, k = each_kind(kind), random_k(SQUARE, 4)
    H, dH = bands.hamiltonian(k)
    E, C = np.linalg.eigh(H)
    assert_allclose(E[:, :8], bands.energies(k))
    slopes = np.einsum("kin,kdij,kjn->knd", C.conj(), dH, C).real
    assert_allclose(slopes[:, :8], bn.velocity(bands, k), atol=1e-8)


@pytest.mark.parametrize("name", ["honeycomb", "sharp", "muffin", "kronig-penney"])
def test_compressed_plane_waves_stay_within_their_error(name):
    full = solved(name, bn.plane_waves, 8, 1e-2)
    small, k = bn.compress(full), random_k(full.crystal.lattice, 15)
    exact = solved(name, bn.plane_waves, 8, 1e-3).energies(k)
    assert (
        small.converged and small.size < 50 and abs(small.energies(k) - exact).max() < small.error
    )


def test_compression_loses_no_band_of_free_electrons():
    # Their states do not mix at all, so a band that was not collected leaves no trace.
    free = bn.plane_waves(bn.Crystal(bn.Lattice.oblique(1, 1.7, 65)))
    k = np.random.default_rng(1).uniform(-10, 10, (5000, 2))
    assert_allclose(bn.compress(free).energies(k), free.energies(k), atol=free.tol)


def test_a_looser_compression_is_smaller_and_owns_up_to_it():
    full, k = solved("honeycomb", bn.plane_waves, 8, 1e-3), random_k(bn.Lattice.hexagonal(), 15)
    tight, loose = bn.compress(full, 1e-3), bn.compress(full, 1e-1)
    assert loose.size < tight.size and loose.tol == full.tol + 1e-1
    assert abs(loose.energies(k) - full.energies(k)).max() < loose.error - full.error <= 1e-1


def test_a_weak_cosine_opens_a_gap_of_its_own_height():
    weak = bn.Crystal(bn.Lattice.line(), bn.potentials.cosine(0.1))
    assert_allclose(np.diff(bn.plane_waves(weak, 2).energies(np.pi)), 0.1, rtol=1e-3)


def test_a_seed_repeats_and_another_differs():
    k, crystal = random_k(SQUARE, 5), bn.example("smooth")
    assert_array_equal(bn.solve(crystal).energies(k), solved("smooth").energies(k))
    assert (
        0 < abs(bn.solve(crystal, seed=1).energies(k) - solved("smooth").energies(k)).max() < 1e-3
    )


@both
@pytest.mark.parametrize(
    "options",
    [
        {"n_bands": 0},
        {"n_bands": 201},
        {"n_bands": 2.5},
        {"tol": 0},
        {"tol": 1e-15},
        {"tol": np.nan},
        {"tol": "small"},
        {"max_waves": 10**7},
    ],
)
def test_bad_requests_are_refused_at_once(solver, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        solver(bn.example("cosine"), **options)


@pytest.mark.parametrize("k", [[1, 2, 3], [[1], [2]], [np.nan, 0], [1j, 0], "X"])
def test_bad_k(k):
    with pytest.raises(ValueError, match=r"\bk\b"):
        solved("cosine").energies(k)
