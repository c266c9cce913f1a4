"""Faults that users of other band solvers have met. Each test states the right result."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from cases import (
    HEXAGONAL,
    KINDS,
    LOPSIDED,
    SQUARE,
    briefly,
    dense_levels,
    each_kind,
    free_levels,
    grid,
    random_k,
    small_published,
    solved,
    solvers,
    wells,
)
from numpy.testing import assert_allclose, assert_array_equal

import bloch_nb as bn
from bloch_nb.geometry.zone import zone_shape
from bloch_nb.nn.derivatives import derivatives
from bloch_nb.numerics.bands import solver_of

both = pytest.mark.parametrize("solver", solvers)
HEIGHT = np.sqrt(3) / 2


def honeycomb_on(vectors):
    sites = HEXAGONAL.r_cartesian([[1 / 3, 1 / 3], [2 / 3, 2 / 3]]) @ np.linalg.inv(vectors)
    return wells(bn.Lattice(vectors), [(site, -150, 0.1) for site in sites])


@both
@pytest.mark.parametrize(
    "vectors",
    [[[1, 0], [-0.5, HEIGHT]], [[0.5, HEIGHT], [1, 0]], [[1, 0], [5.5, HEIGHT]]],
    ids=["obtuse", "left-handed", "not reduced"],
)
def test_any_hexagonal_cell_gives_the_same_bands_at_the_same_cost(solver, vectors):
    bands, usual, k = (
        solver(honeycomb_on(vectors)),
        solved("honeycomb", solver),
        random_k(HEXAGONAL, 20),
    )
    lattice = bands.crystal.lattice
    assert_allclose(bands.energies(k), usual.energies(k), atol=1e-3)
    assert_allclose(np.linalg.norm(bn.special_points(lattice)["K"]), 4 * np.pi / 3)
    assert_allclose(np.linalg.norm(zone_shape(lattice)[0], axis=1), [4 * np.pi / 3] * 6)
    u = bands.wavefunctions(k[0], grid(HEXAGONAL, 32))
    assert_allclose((abs(u) ** 2).mean(-1) * lattice.volume, 1)
    assert len(solver_of(bands).G) < 1.3 * len(solver_of(usual).G)


@pytest.mark.parametrize("a", [1, 2.46, 50])
def test_four_digits_are_recognised_as_hexagonal(a):
    lattice = bn.Lattice(a * np.array([[1, 0], [0.5, 0.866]]))
    assert bn.k_path(lattice).labels == ("Γ", "M", "K", "Γ")


@pytest.mark.parametrize("n", [1, 2, 4, 5, 9])
def test_a_path_with_few_points_has_each_corner_once(n):
    path, points = bn.k_path(SQUARE, "GXMG", n), bn.special_points(SQUARE)
    assert [np.isclose(path.k, points[name]).all(1).sum() for name in "XM"] == [1, 1]
    assert_allclose(path.k[path.corners], [points[name] for name in "ΓXMΓ"], atol=1e-12)
    ax = bn.plot_bands(solved("free"), path)
    assert_allclose(ax.get_xticks(), np.pi * np.array([0, 1, 2, 2 + 2**0.5]))


@both
@pytest.mark.parametrize("tol", [1, 0.1])
def test_the_dirac_point_stays_closed_at_a_loose_tol(solver, tol):
    E = solved("honeycomb", solver, 2, tol).energies(zone_shape(HEXAGONAL)[0])
    assert np.diff(E).max() < tol


@both
def test_n_bands_may_cut_a_degenerate_group(solver):
    assert_allclose(
        solved("free", solver, 3).energies([0, 0]), [[0, 2 * np.pi**2, 2 * np.pi**2]], atol=1e-3
    )


@both
@pytest.mark.parametrize("n_bands", [1, 8])
def test_touching_bands_are_named(solver, n_bands):
    bands, K = solved("honeycomb", solver, n_bands), bn.special_points(HEXAGONAL)["K"]
    for ask in (
        lambda: bn.effective_mass(bands, K, 0),
        lambda: bn.berry_curvature(bands, K, 0),
        lambda: bn.berry_phase(bands, [K, K + [1, 0], K + [0, 1]], 0),
        lambda: bn.berry_phase(bands, [K - [0.3137, 0], K + [0.5, 0], K + [0, 1]], 0),
    ):
        with pytest.raises(ValueError, match=rf"touches band 1 at k = \[{str(K[0])[:3]}"):
            ask()


@pytest.mark.parametrize("kind", KINDS)
def test_the_norm_is_one_at_every_k(kind):
    u = each_kind(kind).wavefunctions(7 * random_k(SQUARE, 4), grid(SQUARE, 70))
    assert_allclose((abs(u) ** 2).mean(-1), 1)


def test_no_imaginary_derivative_is_lost():
    r, k = torch.rand(1, 9, 2).double(), torch.tensor([[[1.0, 0]]]).double()
    jet = derivatives(lambda r: (2j * torch.pi * r[:, 0]).exp(), r[0])
    batch = bn.Batch(r, k, torch.zeros(1, 9), torch.zeros(1, 1), *(x[None] for x in jet))
    assert_allclose(batch.rayleigh.item(), (2 * np.pi + 1) ** 2 / 2)


@pytest.mark.parametrize(
    "convert", [lambda m: m.double(), lambda m: m.to(torch.float64), lambda m: m.cpu()]
)
def test_a_converted_network_gives_the_same_outputs(convert):
    bands, k, r = briefly(bn.example("cosine")), random_k(SQUARE, 3), grid(SQUARE, 3)
    before = bands.energies(k), abs(bands.wavefunctions(k, r))
    convert(bands.model)
    assert_allclose(bands.energies(k), before[0], atol=1e-4)
    assert_allclose(abs(bands.wavefunctions(k, r)), before[1], atol=1e-4)


def test_a_new_process_with_another_seed_loads_the_same_outputs(tmp_path):
    for kind in KINDS:
        each_kind(kind).save(tmp_path / kind)
    script = f"""
import numpy as np, torch, bloch_nb as bn
torch.manual_seed(123)
for kind in {KINDS}:
    bands = bn.load(kind)
    np.savez(kind + "-out", E=bands.energies([1, 2]), u=bands.wavefunctions([1, 2], [0.3, 0.4]))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for kind in KINDS:
        out, bands = np.load(tmp_path / f"{kind}-out.npz"), each_kind(kind)
        atol = 1e-4 if torch.cuda.is_available() else 1e-10  # a GPU rounds float32 differently
        assert_allclose(out["E"], bands.energies([1, 2]), atol=atol)
        assert_allclose(out["u"], bands.wavefunctions([1, 2], [0.3, 0.4]), atol=atol)


@pytest.mark.filterwarnings("ignore::bloch_nb.ConvergenceWarning")
@pytest.mark.parametrize(
    ("run", "half"),
    [
        (lambda **o: briefly(bn.example("cosine"), **o), 10),
        (lambda **o: briefly(bn.example("free"), small_published(), **o), 10),
        (lambda **o: bn.solve(bn.example("sharp"), tol=1e-4, **o), 4),
    ],
    ids=["tuned", "published", "solve"],
)
def test_two_halves_of_a_run_equal_the_whole(run, half, tmp_path):
    run(epochs=half, checkpoint=tmp_path / "run")
    resumed, straight = run(epochs=2 * half, checkpoint=tmp_path / "run"), run(epochs=2 * half)
    k = random_k(SQUARE, 5)
    assert_array_equal(resumed.energies(k), straight.energies(k))
    for name, values in straight.history.items():
        assert len(values) == 2 * half
        assert_array_equal(resumed.history[name], values)


@pytest.mark.parametrize("kind", KINDS)
def test_k_in_any_form(kind):
    bands = each_kind(kind)
    expected = bands.energies(np.array([[1.0, 2.0]]))
    tensor = torch.tensor([[1.0, 2.0]], requires_grad=True)
    for k in ([[1.0, 2.0]], ((1, 2),), [1, 2], np.float32([1, 2]), tensor, np.array([2, 1])[::-1]):
        assert_array_equal(bands.energies(k), expected)
    assert bands.energies([]).shape == (0, bands.n_bands)


@pytest.mark.parametrize(
    "V",
    [
        lambda x, y: -50 * np.exp(-(x**2 + y**2) / 0.02),
        lambda x, y: -50 * np.exp(-(x**2 + y**2) / 0.0005),
        lambda x, y: np.where(np.hypot(x - 0.5, y - 0.5) < 0.1, -50, 0),
        lambda x, y: 1000 + x,
        lambda x, y: np.cos(6.5 * y),
    ],
)
def test_a_potential_that_is_not_periodic_is_refused(V):
    with pytest.raises(ValueError, match="not periodic.*over_sites"):
        bn.Crystal(SQUARE, V)


@pytest.mark.parametrize(
    ("V", "message"),
    [
        (lambda x, y: np.sqrt(np.cos(2 * np.pi * x)), r"NaN at \("),
        (lambda x, y: -1 / np.hypot(x, y), r"infinite at \(0, 0\)"),
        (
            bn.potentials.wrapped(lambda x, y: -1 / np.hypot(x, y), [(0.3, 0.4)]),
            r"infinit.* \(0.3, 0.4\)",
        ),
        (lambda x, y: np.exp(2j * np.pi * x), r"complex at \("),
        (lambda x, y: np.stack([x, y]), "returned 2 rows"),
        (lambda x, y: x[:-1], "one value for each point"),
    ],
)
def test_bad_values_are_named_and_placed(V, message):
    with pytest.raises(ValueError, match=message):
        bn.Crystal(SQUARE, V)


@both
def test_a_potential_that_returns_one_number_shifts_the_bands(solver):
    k = random_k(SQUARE, 10)
    assert_allclose(
        solver(bn.Crystal(SQUARE, lambda x, y: 3.0)).energies(k),
        free_levels(SQUARE, k, 8) + 3,
        atol=1e-3,
    )


def test_a_repeated_last_row_is_asked_about():
    x, y = np.meshgrid(*[np.linspace(0, 1, 21)] * 2, indexing="ij")
    values, k = 10 * (np.cos(2 * np.pi * x) + np.cos(2 * np.pi * y)), random_k(SQUARE, 5)
    with pytest.raises(ValueError, match="far edge.*endpoint=True"):
        bn.Crystal(SQUARE, values)
    bands = bn.solve(bn.Crystal(SQUARE, bn.potentials.sampled(values, endpoint=True)))
    assert_allclose(bands.energies(k), solved("cosine").energies(k), atol=1e-3)


@both
@pytest.mark.parametrize("tol", [1e-3, 1.0])
def test_the_hidden_state_is_found(solver, tol):
    assert_allclose(
        solved("hidden", solver, 2, tol).energies([0, 0]), [[-317.066, -79.531]], atol=tol + 5e-4
    )


@pytest.mark.parametrize("seed", range(12))
def test_no_free_band_is_lost_between_mesh_points(seed):
    rng, d = np.random.default_rng(seed), 3 if seed > 9 else 2
    lattice = bn.Lattice(np.diag(rng.uniform(0.5, 2, d)) + np.tril(rng.uniform(-1, 1, (d, d)), -1))
    crystal, k = bn.Crystal(lattice), random_k(lattice, 3000)
    for bands in (bn.solve(crystal), bn.compress(bn.plane_waves(crystal))):
        assert_allclose(bands.energies(k), free_levels(lattice, k, 8), atol=bands.tol, rtol=0)


@both
def test_less_symmetry_than_the_lattice(solver):
    k = random_k(SQUARE, 40)
    assert_allclose(
        solved("smooth", solver).energies(k), dense_levels(np.eye(2), LOPSIDED, k, 42), atol=1e-3
    )


@both
def test_scaling_and_shifting_change_neither_bands_nor_cost(solver):
    usual, k = solved("smooth", solver), random_k(SQUARE, 10)
    large = solver(wells(bn.Lattice.square(50), [(c, h / 2500, 50 * s) for c, h, s in LOPSIDED]))
    raised = solver(bn.Crystal(SQUARE, bn.potentials.gaussian_wells(LOPSIDED) + 1000))
    assert_allclose(large.energies(k / 50) * 2500, usual.energies(k), atol=1e-3)
    assert_allclose(raised.energies(k) - 1000, usual.energies(k), atol=1e-3)
    for bands in (large, raised):
        assert len(solver_of(bands).G) == len(solver_of(usual).G)
        assert len(bands.history.get("error", [])) == len(usual.history.get("error", []))
