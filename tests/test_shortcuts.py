"""Each shortcut of the solvers gives what the plain way does."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch
from cases import HEXAGONAL, LOPSIDED, SQUARE, dense_levels
from numpy.testing import assert_allclose

import bloch_nb as bn
from benchmarks import jobs
from bloch_nb.model.crystal import centred
from bloch_nb.model.hamiltonian import Hamiltonian
from bloch_nb.numerics.bands import solver_of
from bloch_nb.numerics.compress import for_low_bands
from bloch_nb.numerics.linalg import orthonormal, parities
from bloch_nb.numerics.lobpcg import FLOOR, lobpcg
from bloch_nb.numerics.shrink import MARGIN, cost_of_cut
from bloch_nb.numerics.waves import diagonalise

K = torch.tensor([[0.3, 1.1]], dtype=torch.float64)


def random(*shape, dtype=torch.float64, seed=0):
    return torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def some_k(lattice, n=6):
    return np.random.default_rng(7).random((n, lattice.dim)) @ lattice.reciprocal.vectors


# Real arithmetic


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("name", ["muffin", "sharp", "magnetic"])
def test_real_coefficients_give_the_same_product_whatever_their_sizes(name, count):
    H = Hamiltonian(bn.example(name), 30)
    sizes = torch.tensor([1, 1e-14, 0, 1e9, 1], dtype=torch.float64)[:count, None]
    c = random(1, count, H.size) * sizes
    quick, plain = H.apply(c, K), H.apply(c + 0j, K)
    assert quick.is_complex() == (name != "muffin")
    assert ((quick - plain).norm(dim=-1) <= 1e-13 * plain.norm(dim=-1)).all()


def test_orthonormal_functions_stay_even_or_odd():
    grid = Hamiltonian(bn.example("cosine"), 20).grid
    c = grid.to_fourier(random(6, grid.size))
    functions = orthonormal(torch.cat([c.real + 0j, 1j * c.imag, c[:1].real + 0j]), real=True)
    assert len(functions) == 12 and parities(functions).sum() == 6
    assert parities(c) is None


SMALL_BASES = [bn.solve, lambda c, n: bn.compress(bn.plane_waves(c, n))]


def has_real_matrices(bands):
    return np.isrealobj(bands.hamiltonian(some_k(bands.crystal.lattice))[0])


@pytest.mark.parametrize("solver", [*SMALL_BASES, bn.plane_waves])
def test_an_even_crystal_and_its_shifted_copy_have_the_same_bands_and_shifted_states(
    solver, tmp_path
):
    def pair(x, y):
        wells = [((x + s / 3, y + s / 3), -90, 0.11) for s in (1, -1)]
        return solver(bn.Crystal(HEXAGONAL, bn.potentials.gaussian_wells(wells)), 5)

    even, shifted, k = pair(0, 0), pair(0.13, 0.29), some_k(HEXAGONAL)
    shifted.save(tmp_path / "shifted.npz")
    r, move = some_k(HEXAGONAL, 9) / 7, [0.13, 0.29] @ HEXAGONAL.vectors
    for bands in (shifted, bn.load(tmp_path / "shifted.npz"), bn.compress(shifted)):
        assert has_real_matrices(bands) or bands.kind == "plane waves"
        assert_allclose(even.energies(k), bands.energies(k), atol=even.tol)
        states = bands.wavefunctions(k, r + move), even.wavefunctions(k, r)
        assert_allclose(*np.abs(states), atol=0.02)


OFF_CENTRE = {
    "a chain": lambda: bn.Crystal(bn.Lattice.line(2), lambda x: 9 * np.cos(np.pi * x + 0.4)),
    "stripes": lambda: bn.Crystal(SQUARE, lambda x, y: 9 * np.cos(2 * np.pi * (x + 2 * y) + 1)),
    "a step": lambda: bn.Crystal(HEXAGONAL, bn.potentials.muffin_tin(0.3, -20, (0.3, 0.2))),
    "a mass": lambda: bn.Crystal(SQUARE, mass=lambda x, y: 1 + 0.3 * np.sin(2 * np.pi * x + 1)),
    "layers": lambda: bn.Crystal(
        bn.Lattice.line(), lambda x: [[3, t := 8 * np.sin(2 * np.pi * x)], [t, -t]]
    ),
    "a moiré": lambda: bn.Crystal(
        (c := jobs.twisted(2)).lattice,
        lambda x, y: c.values(np.column_stack([np.ravel(x) - 0.7, np.ravel(y) + 1.9])).reshape(
            np.shape(x)
        ),
    ),
    "diamond": lambda: bn.Crystal(
        bn.Lattice.fcc(), bn.potentials.gaussian_wells([([s] * 3, -40, 0.15) for s in (0, 0.25)])
    ),
}


@pytest.mark.parametrize("name", OFF_CENTRE)
def test_a_centre_of_inversion_is_found_anywhere(name):
    crystal, seen = OFF_CENTRE[name](), []
    bands = bn.solve(crystal, 2, 0.01, callbacks=[lambda run: seen.append(run.task.crystal)])
    assert bands.crystal is crystal and seen[0] is crystal and has_real_matrices(bands)

    # The states that users get solve their own crystal, and not its centred copy.
    solver, k = solver_of(bands), K.new_full((1, crystal.dim), 0.7)
    E, u = solver.all_states(k)
    u = solver.H.grid.embed(u, solver.G)
    assert_allclose((u.conj() * solver.H.apply(u, k)).sum(-1).real, E, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_a_centre_is_found_for_even_wells_and_for_no_others(seed):
    rng, d = np.random.default_rng(seed), 1 + seed % 3
    lattice = bn.Lattice(np.eye(d) + rng.uniform(-0.2, 0.2, (d, d)))
    centre, offsets = rng.random(d), rng.random((3, d))
    wells = [(centre + s * x, -10 - 9 * i, 0.1) for i, x in enumerate(offsets) for s in (1, -1)]
    even = bn.Crystal(lattice, bn.potentials.gaussian_wells(wells))
    uneven = bn.Crystal(lattice, bn.potentials.gaussian_wells([*wells, (offsets[0], 1e-5, 0.1)]))
    assert not Hamiltonian(even, 20).is_even and Hamiltonian(centred(even), 20).is_even
    assert centred(uneven) is uneven


@pytest.mark.parametrize("solver", [bn.solve, bn.plane_waves])
def test_both_states_of_a_mirror_pair_of_cages_are_found(solver):
    cages = [(s * 0.27, *shape) for s in (1, -1) for shape in [(2000, 0.04), (-3970, 0.012)]]
    wells = [((x,), height, width) for x, height, width in [(0, -150, 0.1), *cages]]
    crystal = bn.Crystal(bn.Lattice.line(4), bn.potentials.gaussian_wells(wells))
    exact = dense_levels([[4]], wells, [[0.0], [0.5]], cutoff=600, n=2)
    assert_allclose(solver(crystal, 2, 0.01).energies([0, 0.5]), exact, atol=0.01)


def test_a_far_grating_spoils_a_centre_that_the_near_waves_have():
    V = bn.potentials.muffin_tin(0.2, -30, [[0.1234]]) + bn.potentials.fourier({3000: 3e4})
    assert not centred(bn.Crystal(bn.Lattice.line(), V)).fields.V.survey.is_even


@pytest.mark.parametrize("asymmetry", [1e-13, 1e-12, 1e-11, 1e-10])
def test_a_nearly_even_crystal_converges_at_the_tightest_tol(asymmetry):
    wells = [((0.11,), -1e3, 0.05), ((0.5,), -1e3 * (1 + asymmetry), 0.05)]
    crystal = bn.Crystal(bn.Lattice.line(), bn.potentials.gaussian_wells(wells))
    bands = bn.plane_waves(crystal, 2, 1e-9)
    assert bands.n_waves < 100 and bn.compress(bands).converged


@pytest.mark.parametrize("difference", [1e-3, 1e-1])
def test_a_nearly_even_crystal_has_its_tiny_berry_curvature(difference):
    crystal = bn.honeycomb(150, difference)
    k = bn.special_points(HEXAGONAL)["K"] + np.array([[0.3, 0.1], [1, -0.4]])
    exact = bn.berry_curvature(bn.plane_waves(crystal, 3, 1e-8), k, 0)
    assert_allclose(bn.berry_curvature(bn.solve(crystal, 3), k, 0), exact, atol=exact.max() / 100)


# Single precision


def test_single_precision_is_used_only_where_its_rounding_is_far_below_tol():
    H = Hamiltonian(bn.example("muffin"), 250)
    rough, u = H.within(1e-2), H.grid.embed(torch.ones(1, 1, 1), np.zeros((1, 2)))
    assert H.within(1e-7) is H and rough.rounding < 1e-2 / 20
    change = (u.conj() * (rough.apply(u, K) - H.apply(u, K))).sum().abs()
    assert 0 < change < rough.rounding


def test_states_are_rough_only_if_that_is_far_below_the_gains_that_are_sought():
    space = solver_of(bn.solve(bn.example("sharp"))).space
    H = space.hamiltonian(K)

    def gain(tol):
        E, c = space.states(K, 8, tol)
        return (c @ H.mT - E[..., None] * c).abs().square().sum(-1).max() / FLOOR

    assert gain(0) == gain(1e-9) < 1e-20 < gain(1e-3) < 1e-6


# Iterating


@pytest.mark.parametrize("name", ["sharp", "honeycomb"])
def test_iterating_long_after_convergence_does_no_harm(name):
    H = Hamiltonian(bn.example(name), 90)
    exact = torch.linalg.eigvalsh(H.matrix(K, torch.arange(H.size)[None]))[:, :4]
    steps = lobpcg(H, K, diagonalise(H, K, 25, 4)[1], 2, 4)
    errors = [(step.energies - exact).abs().max() for step in itertools.islice(steps, 50, 150)]
    assert np.median(errors) < 1e-11 and max(errors) < 1e-6


def test_plane_waves_find_one_caged_state_among_many_wells_at_every_k():
    sites = [[(-150, 0.1)]] * 24 + [[(2000, 0.04), (-3970, 0.012)]]
    wells = [((i / 25,), *shape) for i, site in enumerate(sites) for shape in site]
    bands = bn.plane_waves(
        bn.Crystal(bn.Lattice.line(25), bn.potentials.gaussian_wells(wells)), 1, 0.01
    )
    assert solver_of(bands)._guide is not None
    assert_allclose(bands.energies([0, 0.03, -0.08, 0.12]), -112.874, atol=0.011)


# Compression


@pytest.mark.parametrize("seed", range(6))
def test_the_cost_of_a_cut_is_a_close_upper_bound(seed):
    coupling = random(5, 30, 30, dtype=torch.complex128, seed=seed)
    H = torch.diag(torch.arange(30.0, dtype=torch.float64) ** 2) + coupling + coupling.mH
    true = (torch.linalg.eigvalsh(H[:, :14, :14]) - torch.linalg.eigvalsh(H)[:, :14])[:, :4].amax(1)
    bound = cost_of_cut(H, 14, 4) / MARGIN
    assert (true <= bound).all() and (bound < 1.5 * true).all()


def test_a_cut_that_loses_an_uncoupled_band_costs_everything():
    H = torch.diag_embed(torch.tensor([[0, 1, 2, 3, 4, 1.5], [0, 1, 2, 3, 4, 9]]).double())
    assert cost_of_cut(H, 5, 2).tolist() == [np.inf, 0]


@pytest.mark.parametrize("filling", [0.4, 5.3])
def test_sums_over_the_low_bands_of_many_are_those_of_a_few(filling):
    crystal, r = bn.example("smooth"), some_k(SQUARE) / 7
    many, few = bn.solve(crystal, 70), bn.solve(crystal, 9)
    assert for_low_bands(many, filling=filling).size < many.size / 2
    assert for_low_bands(many, filling=60) is many

    level = bn.fermi_level(few, filling)
    assert bn.fermi_level(many, filling) == pytest.approx(level, abs=3 * many.tol)
    assert bn.states_below(many, level) == pytest.approx(filling, abs=2e-3)
    assert_allclose(bn.density(many, r, filling), bn.density(few, r, filling), rtol=5e-3)
    assert_allclose(*(bn.local_dos(b, r, level, width=1) for b in (many, few)), rtol=0.01)
    with pytest.raises(ValueError, match="These 70 bands"):
        bn.dos(many, 1e4, mesh=6)


def test_flat_bands_that_touch_are_all_kept_for_a_density():
    cell = bn.Crystal(SQUARE, bn.potentials.gaussian_wells([((0.3, 0.1), -340, 0.15)]))
    bands, sites = bn.solve(bn.supercell(cell, 4), 17), np.add([*np.ndindex(4, 4)], [0.3, 0.1])
    found = bn.density(bands, sites, filling=1)
    assert np.ptp(found) < 1e-3 * found.mean()


# Tails, and the default tolerance


@pytest.mark.parametrize("centre", [(0, 0), (0.2, 0.3)])
def test_a_step_is_finished_with_tails_and_its_energies_stay_upper_bounds(centre, monkeypatch):
    from bloch_nb.basis import finish

    calls, with_tails = [], finish.with_tails
    monkeypatch.setattr(finish, "with_tails", lambda *a: calls.append(a) or with_tails(*a))
    crystal = bn.Crystal(SQUARE, bn.potentials.muffin_tin(0.27, -75, centre))
    bands, k = bn.solve(crystal, 3), some_k(SQUARE)
    excess = bands.energies(k) - bn.plane_waves(crystal, 3, 4e-5).energies(k)
    assert calls and "residual steps" in bands.kind
    assert excess.min() > 0 and excess.max() < bands.error <= bands.tol


@pytest.mark.parametrize("solver", [bn.solve, bn.plane_waves])
@pytest.mark.parametrize(("period", "n_bands"), [(100, 8), (160, 3)])
def test_a_tall_step_converges_by_default_to_a_thousandth_of_its_span(solver, period, n_bands):
    discs = bn.potentials.muffin_tin(0.3 * period, 300)
    crystal = bn.Crystal(bn.Lattice.square(period), discs, mass=0.067, units="meV/nm")
    bands = solver(crystal, n_bands)
    span = np.ptp(bands.energies([[0, 0], [np.pi / period] * 2]))
    assert bands.converged and 1e-3 * crystal.energy_unit < bands.tol <= span / 1000


def test_the_default_tol_is_unchanged_where_it_can_be_met():
    lopsided = bn.Crystal(SQUARE, bn.potentials.gaussian_wells(LOPSIDED))
    for crystal in (lopsided, bn.example("muffin"), bn.example("kronig-penney")):
        assert bn.plane_waves(crystal, 1).tol == 1e-3 * crystal.energy_unit


@pytest.mark.long
@pytest.mark.parametrize("name", jobs.JOBS)
def test_solve_converges_on_the_hard_jobs(name):
    job = jobs.JOBS[name]
    crystal = job.crystal()
    bands, k = bn.solve(crystal, job.n_bands, job.tol), some_k(crystal.lattice, 3)
    waves = bn.plane_waves(crystal, job.n_bands, bands.tol)
    assert bands.converged and waves.converged
    assert_allclose(bands.energies(k), waves.energies(k), rtol=0, atol=bands.tol)


# The workers


SCRIPT = """
import multiprocessing, threading, time
import numpy as np, torch
import bloch_nb as bn

torch.set_num_threads(2)
bands, k = bn.solve(bn.example("cosine"), progress=False), np.zeros((400, 2))
def query(who):
    print(who, bands.energies(k).shape, flush=True)

torch.ones(400, 400) @ torch.ones(400, 400)  # torch's own threads are now at work
child = multiprocessing.get_context("fork").Process(target=query, args=["child"], daemon=True)
child.start()
child.join(30)
threading.Thread(target=lambda: time.sleep(0.5) or query("late")).start()
"""


def test_queries_work_in_a_forked_child_and_after_the_main_thread_ends():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=90
    )
    assert done.stdout.splitlines() == ["child (400, 8)", "late (400, 8)"]
