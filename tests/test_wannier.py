"""Wannier functions, judged by Mathieu's values, transfer matrices and sums in real space."""

import copy
import dataclasses
import pickle
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pytest
import pythtb
from cases import briefly, random_k
from scipy import constants
from scipy.optimize import brentq
from scipy.signal import fftconvolve
from scipy.special import mathieu_a, mathieu_b

import bloch_nb as bn
from bloch_nb.physics import fitting, wannier90
from bloch_nb.physics.mesh import selling

P, long = bn.potentials, pytest.mark.long
B = np.sqrt(3) * np.array([[1, 0], [-1 / 2, np.sqrt(3) / 2]])  # the honeycomb's reciprocal vectors
SIGMA_X, SIGMA_Y = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]])


def functions(crystal, band, tol=None):
    return bn.wannier(bn.plane_waves(crystal, int(np.max(band)) + 1, tol), band)


def chain(s, origin=0.0):
    return bn.Crystal(bn.Lattice.line(np.pi), lambda x: s * np.sin(x - origin) ** 2, units="recoil")


def optical(*depths):
    lattice = bn.Lattice(np.pi * np.eye(len(depths)))
    return bn.Crystal(lattice, P.cosine([-s / 2 for s in depths]), units="recoil")


def honeycomb(origin, vectors=((1, 0), (0, 1))):
    def V(x, y):
        phases = [q[0] * (x - origin[0]) + q[1] * (y - origin[1]) for q in (*B, B.sum(0))]
        return 20 * (3 + 2 * sum(np.cos(phase) for phase in phases))

    return bn.Crystal(
        bn.Lattice(np.array(vectors) @ bn.Lattice(B).reciprocal.vectors), V, units="recoil"
    )


def lopsided(origin=(0, 0)):
    wells = [((0.2, 0.3), -170, 0.11), ((0.65, 0.6), -120, 0.14)]
    shifted = [(np.add(place, origin), height, width) for place, height, width in wells]
    return bn.Crystal(bn.Lattice.oblique(1, 0.85, 71), P.gaussian_wells(shifted))


def rashba():
    return bn.Crystal(bn.Lattice.square(), P.cosine(30), vector_potential=[SIGMA_Y, -SIGMA_X])


def spiral():
    def V(x):
        t = 9 * np.exp(2j * np.pi * x) + 4
        return [[40 * np.cos(2 * np.pi * x), t.conj()], [t, 30 * np.sin(2 * np.pi * x)]]

    return bn.Crystal(bn.Lattice.line(), V)


KNOWN = {
    "dimer": (bn.dimer_chain, [0, 1]),
    "spiral": (spiral, [0, 1]),
    "lopsided": (lopsided, [0, 1]),
    "magnetic": (lambda: bn.example("magnetic"), [0]),
    "moiré": (bn.twisted_bilayer, [0, 1]),
    "rashba": (rashba, [0, 1]),
    "superlattice": (lambda: bn.example("superlattice"), [0]),
}


@cache
def known(name):
    build, band = KNOWN[name]
    return functions(build(), band)


def reduced(w):
    return w.centres @ np.linalg.inv(w.crystal.lattice.vectors)


def quarter_width(s, band=0):
    return (mathieu_b(band + 1, s / 4) - mathieu_a(band, s / 4)) / 4


# Known values


@pytest.mark.parametrize("origin", [0, np.pi / 2, -7.3])
@pytest.mark.parametrize(
    "s, J, onsite, interaction, spread",
    [
        (5, 0.06576735, 1.944030, 1.615648, 0.034296),
        (10, 0.01918245, 2.884840, 2.035377, 0.020105),
        (20, 0.00249135, 4.204931, 2.501447, 0.012998),
    ],
)
def test_an_optical_lattice_with_any_origin(s, J, onsite, interaction, spread, origin):
    w = functions(chain(s, origin), 0)
    assert w.hopping(1) == pytest.approx(-J, abs=1e-8)
    assert -w.hopping(-1)[0, 0] == pytest.approx(w.neighbours().J, rel=1e-14)
    found = w.onsite[0], np.pi * w.interaction[0], w.spreads[0] / np.pi**2
    assert found == pytest.approx((onsite, interaction, spread), abs=1e-6)
    assert w.centres[0, 0] == pytest.approx(origin % np.pi, abs=1e-7)
    assert w.values(origin % np.pi).dtype == w.hopping(1).dtype == float


@pytest.mark.parametrize(
    "origin, vectors", [((0, 0), ((1, 0), (0, 1))), ((0.7, -3.1), ((3, 1), (-2, -1)))]
)
def test_the_honeycombs_functions_sit_on_its_sites(origin, vectors):
    crystal = honeycomb(origin, vectors)
    w = functions(crystal, [0, 1])
    assert crystal.values(w.centres) == pytest.approx([0, 0], abs=1e-6)  # the two dark spots
    assert (reduced(w) > -1e-4).all() and (reduced(w) < 1).all()
    assert reduced(w).tolist() == sorted(reduced(w).tolist())
    K = (2 * B[0] + B[1]) / 3
    expected = np.array([[12.840987, 12.920686], [12.880403, 12.880403]])
    assert w.energies([[0, 0], K]) == pytest.approx(expected, abs=1e-6)

    nearest = w.neighbours()
    assert nearest.hoppings == pytest.approx([-0.0133] * 6, abs=5e-5)
    assert np.ptp(nearest.hoppings) < 1e-7
    for (m, n), R, hopping in zip(nearest.pairs, nearest.R, nearest.hoppings, strict=True):
        bond = w.centres[n] + R @ crystal.lattice.vectors - w.centres[m]
        assert np.linalg.norm(bond) == pytest.approx(4 * np.pi / 27**0.5) == nearest.distance
        assert w.hopping(R)[m, n] == hopping
    assert [len(w.neighbours(order).R) for order in (1, 2, 3, 4)] == [6, 12, 6, 12]


@long
@pytest.mark.parametrize("origin", [(0, 0, 0), (0.37, 0.11, 0.83)])
def test_silicons_functions_sit_on_its_bonds(origin):
    lattice, terms = bn.Lattice.fcc(5.43), {}
    for m in np.ndindex(7, 7, 7):
        m = np.array(m) - 3
        G = lattice.k_cartesian(m) * 5.43 / (2 * np.pi)
        if form := {3: -0.21, 8: 0.04, 11: 0.08}.get(round(G @ G)):
            shift = np.exp(-2j * np.pi * m @ origin)
            terms[tuple(m)] = form * 13.605693 * np.cos(np.pi * G.sum() / 4) * shift
    bands = bn.plane_waves(bn.Crystal(lattice, P.fourier(terms), units="eV/angstrom"), 4)
    w = bn.wannier(bands, range(4))
    bonds = np.vstack([np.zeros(3), np.eye(3) / 2]) + origin  # the atoms are at ±(1, 1, 1)/8
    apart = (reduced(w)[:, None] - bonds + 0.5) % 1 - 0.5
    assert np.abs(apart).max(-1).min(0) == pytest.approx(np.zeros(4), abs=1e-4)
    assert np.ptp(w.spreads) < 1e-3 and np.ptp(w.neighbours().hoppings) < 1e-4
    assert len(w.neighbours().hoppings) == 4 * 6 and (w.neighbours().hoppings < 0).all()
    k = random_k(lattice, 30)
    assert np.abs(w.energies(k) - bands.energies(k)).max() < w.error + bands.error < 0.01


# Narrow bands


@pytest.mark.parametrize("s, band", [(60, 0), (150, 0), (150, 1)])
def test_a_band_far_narrower_than_tol(s, band):
    w = functions(chain(s, 0.4), band, tol=0.1)
    assert w.hopping(1)[0, 0] == pytest.approx(-quarter_width(s, band) * (-1) ** band, rel=1e-4)


@pytest.mark.parametrize(
    "depths", [(80, 80), (4, 70), pytest.param((4, 30, 50), marks=long)], ids=str
)
def test_each_direction_has_its_own_narrow_hopping(depths):
    w = functions(optical(*depths), 0, tol=0.1)
    chains = [functions(optical(s), 0) for s in depths]
    found = w.hopping(np.eye(len(depths)))[:, 0, 0]
    assert found == pytest.approx([c.hopping(1)[0, 0] for c in chains], rel=2e-4)
    assert found[-1] == pytest.approx(-quarter_width(depths[-1]), rel=2e-4)
    assert w.spreads == pytest.approx(sum(c.spreads for c in chains), rel=3e-4)
    assert w.interaction == pytest.approx(np.prod([c.interaction for c in chains]), rel=3e-4)


def layered_band(height, barrier_mass, k):
    "The lowest band of wells and barriers of width 1/2, from their transfer matrices."

    def mismatch(E, k):
        q, kappa = np.sqrt(2 * E), np.sqrt(2 * barrier_mass * (height - E))
        ratio = kappa / (barrier_mass * q)
        mixed = (ratio - 1 / ratio) / 2 * np.sin(q / 2) * np.sinh(kappa / 2)
        return np.cos(q / 2) * np.cosh(kappa / 2) + mixed - np.cos(k)

    return np.array([brentq(mismatch, 1, 19.7, (x,), xtol=1e-15) for x in k])


@pytest.mark.parametrize("height, mass", [(40, 1), (700, 1), pytest.param(200, 2.5, marks=long)])
def test_steps_in_the_potential_and_the_mass(height, mass):
    barrier = P.kronig_penney(1, 0.5)
    masses = 1 + (mass - 1) * barrier if mass != 1 else 1
    w = functions(bn.Crystal(bn.Lattice.line(), height * barrier, masses), 0, tol=0.01)
    k = 2 * np.pi * np.arange(32) / 32
    exact = layered_band(height, mass, k)
    assert w.hopping(1)[0, 0] == pytest.approx((exact * np.cos(k)).mean(), rel=2e-4)
    assert np.abs(w.energies(k)[:, 0] - exact).max() < w.error < 0.03


@long
def test_steps_in_two_dimensions():
    def V(x, y):
        return 150.0 * (abs(x % 1 - 0.5) < 0.25) + 300.0 * (abs(y % 1 - 0.5) < 0.25)

    w = functions(bn.Crystal(bn.Lattice.square(), V), 0, tol=0.03)
    exact = [-np.ptp(layered_band(height, 1, [0, np.pi])) / 4 for height in (150, 300)]
    assert w.hopping(np.eye(2))[:, 0, 0] == pytest.approx(exact, rel=1e-3)


def test_two_deep_wells_of_different_energy():
    "Their hopping is under a millionth of their splitting, and a symmetry says that the two bonds are equal."
    wells = P.gaussian_wells([(0.2, -1500, 0.035), (0.7, -1350, 0.035)])
    w = functions(bn.Crystal(bn.Lattice.line(), wells), [0, 1], tol=0.1)
    nearest = w.neighbours()
    assert 1e-6 * np.ptp(w.onsite) > nearest.J and len(nearest.hoppings) == 4
    assert nearest.hoppings == pytest.approx([-nearest.J] * 4, rel=1e-3)


def test_a_band_that_is_flat_to_rounding_warns():
    with pytest.warns(bn.ConvergenceWarning, match="known only to about"):
        w = functions(chain(400), 0)
    assert w.spreads[0] == pytest.approx(1 / 40, rel=0.05)  # an oscillator's


# Sums in real space


def sampled(w):
    "An even grid over the functions' reach, its shape, their values, and the volume of a point."
    lattice, d = w.crystal.lattice.reduced, w.crystal.dim
    cells, points = (np.array(w.mesh), 64) if d == 1 else (np.minimum(w.mesh, 8), 14)
    shape = tuple(cells * points)
    steps = np.indices(shape).reshape(d, -1).T / points - cells // 2
    r = steps @ lattice.vectors + w.centres.mean(0)
    values = w.values(r).reshape(len(w.band), len(r), -1)
    return r, shape, values, lattice.volume / points**d


def apply_hamiltonian(crystal, r, shape, values):
    "H on functions (n, n_r, n_components) that vanish at the edges of the grid `r`."
    d, grid = crystal.dim, r.reshape(*shape, -1)
    sides = [
        (grid[tuple(step)] - r[0]) * n for step, n in zip(np.eye(d, dtype=int), shape, strict=True)
    ]
    whole = np.stack(np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in shape), indexing="ij"), -1)
    q, axes = 2 * np.pi * whole @ np.linalg.inv(sides).T, tuple(range(1, d + 1))
    size = crystal.n_components
    V = crystal.values(r).reshape(len(r), size, size)
    A = crystal.vector_potential_values(r).reshape(len(r), d, size, size)

    def momentum(f, i):
        waves = np.fft.fftn(f.reshape(len(f), *shape, size), axes=axes) * q[..., i, None]
        return np.fft.ifftn(waves, axes=axes).reshape(f.shape) - np.einsum(
            "rab,nrb->nra", A[:, i], f
        )

    kinetic = sum(momentum(momentum(values, i), i) for i in range(d)) / 2
    return crystal.energy_unit * crystal.length**2 * kinetic + np.einsum("rab,nrb->nra", V, values)


@pytest.mark.parametrize(
    "name",
    [
        "dimer",
        "spiral",
        "lopsided",
        *(pytest.param(n, marks=long) for n in ("magnetic", "moiré", "rashba")),
    ],
)
def test_every_number_is_an_integral_of_the_values(name):
    w = known(name)
    crystal, n, (r, shape, values, volume) = w.crystal, len(w.band), sampled(w)
    density = (np.abs(values) ** 2).sum(-1) * volume
    assert w.centres == pytest.approx(density @ r, abs=1e-4 * crystal.length)
    assert w.spreads == pytest.approx(density @ (r**2).sum(1) - (w.centres**2).sum(1), rel=3e-4)
    assert w.interaction == pytest.approx((density**2).sum(1) / volume, rel=3e-4)

    pushed = apply_hamiltonian(crystal, r, shape, values)
    for R in np.vstack([np.zeros(crystal.dim), np.eye(crystal.dim)]):
        moved = w.values(r - R @ crystal.lattice.vectors).reshape(values.shape)
        overlaps, H = (np.einsum("mrc,nrc->mn", f.conj(), moved) * volume for f in (values, pushed))
        assert overlaps == pytest.approx(np.eye(n) * (not R.any()), abs=2e-5)
        assert w.hopping(R) == pytest.approx(H, abs=1e-3 * w.neighbours().J)


@pytest.mark.parametrize("name", ["dimer", "spiral"])
def test_in_one_dimension_the_position_is_diagonal(name):
    "That makes them the functions of least spread."
    w = known(name)
    r, _, values, volume = sampled(w)
    for R in (0, 1, 2):
        moved = w.values(r - R).reshape(values.shape)
        x = np.einsum("mrc,r,nrc->mn", values.conj(), r[:, 0], moved) * volume
        assert x == pytest.approx(np.diag(w.centres[:, 0]) * (R == 0), abs=1e-5)


def test_in_two_dimensions_no_small_mixture_lowers_the_spread():
    "Mixing w_n with w_m from the cell R changes it by (c_n - c_m - R)·⟨w_m,R|r|w_n⟩."
    w = known("lopsided")
    r, _, values, volume = sampled(w)
    for R in np.array([[0, 0], [1, 0], [0, 1], [1, -1]]) @ w.crystal.lattice.vectors:
        positions = np.einsum("mr,ri,nr->mni", w.values(r - R), r, values[..., 0]) * volume
        slopes = ((w.centres - w.centres[:, None] - R) * positions).sum(-1)
        assert np.abs(slopes).max() < 1e-5


@pytest.mark.parametrize("name", ["dimer", "spiral", "lopsided", "magnetic"])
def test_the_error_covers_the_models_bands(name):
    w = known(name)
    exact = bn.plane_waves(w.crystal, len(w.band), tol=1e-8)
    k = random_k(w.crystal.lattice, 12)
    assert np.abs(w.energies(k) - exact.energies(k)).max() < w.error + exact.error < 1e-3


# One answer


def test_a_shift_of_the_origin_only_moves_the_functions():
    first, shift = known("lopsided"), np.array([0.61, 0.17])
    second = functions(lopsided(shift), [0, 1])
    assert (reduced(second)[::-1] - reduced(first) - shift + 0.5) % 1 == pytest.approx(
        0.5, abs=1e-5
    )
    offsets = np.random.default_rng(0).normal(size=(9, 2)) / 4
    for i in (0, 1):
        ours = second.values(second.centres[1 - i] + offsets)[1 - i]
        assert ours == pytest.approx(first.values(first.centres[i] + offsets)[i], abs=2e-3)
    assert pytest.approx(first.neighbours(2).J, rel=1e-4) == second.neighbours(2).J


def test_every_solver_gives_the_same_functions(tmp_path):
    crystal = bn.example("mathieu")
    waves = bn.plane_waves(crystal, 1)
    waves.save(tmp_path / "bands")
    results = [
        bn.solve(crystal, 1, progress=False),
        bn.compress(waves),
        bn.load(tmp_path / "bands"),
    ]
    expected = bn.wannier(waves, 0)
    for bands in [*results, briefly(crystal, epochs=2)]:
        w = bn.wannier(bands, 0)
        assert w.hopping([0, 1, 2]) == pytest.approx(expected.hopping([0, 1, 2]), abs=1e-7)


def test_functions_with_one_centre_are_orbitals_along_the_axes_or_pure_spins():
    w = functions(bn.egg_box(50, 50), [1, 2])
    lobes = w.values(w.centres[0] + 0.15 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]))
    assert lobes / lobes.max() == pytest.approx(np.array([[1, -1, 0, 0], [0, 0, 1, -1]]), abs=1e-3)

    V = P.matrix([[P.cosine(10), 0], [0, P.cosine(10)]])
    spins = functions(bn.Crystal(bn.Lattice.line(), V), [0, 1]).values(0.5)[:, 0]
    assert spins / spins.max() == pytest.approx(np.eye(2), abs=1e-4)


def test_a_constant_vector_potential_gives_a_peierls_phase():
    plain, shifted = (
        functions(bn.Crystal(bn.Lattice.line(), P.cosine(20), vector_potential=A), 0)
        for A in (None, 7.7)
    )
    assert shifted.hopping(1) == pytest.approx(plain.hopping(1) * np.exp(-7.7j), abs=1e-6)


def test_a_weak_lattice_gets_the_mesh_that_it_needs():
    "Nearly free electrons have a quantum metric whose mean is known: the spread is π/(8V)."
    w = functions(bn.Crystal(bn.Lattice.line(), P.cosine(0.05)), 0)
    assert w.spreads[0] == pytest.approx(np.pi / (8 * 0.05), rel=1e-3) and w.mesh[0] > 1000


@long
def test_kagome_and_a_supercell():
    sites = [(0, 0.5), (0.5, 0), (0.5, 0.5)]
    kagome = bn.Crystal(bn.Lattice.hexagonal(), P.gaussian_wells([(s, -200, 0.08) for s in sites]))
    w = functions(kagome, range(3))
    assert reduced(w) == pytest.approx(np.array(sites), abs=1e-5)
    large = functions(bn.supercell(kagome, [1, 2]), range(6))
    assert large.spreads == pytest.approx([w.spreads[0]] * 6, rel=1e-4)
    assert large.neighbours().hoppings == pytest.approx([-w.neighbours().J] * 24, rel=1e-4)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_sellings_squares_add_up_to_r_squared(d):
    rng = np.random.default_rng(d)
    for vectors in rng.normal(size=(20, d, d)):
        directions, weights = selling(vectors)
        b = 2 * np.pi * directions @ np.linalg.inv(vectors).T
        assert (weights > 0).all() and b.T * weights @ b == pytest.approx(np.eye(d), abs=1e-8)


# Refusals


@pytest.mark.parametrize(
    "crystal, band, remedy",
    [
        (bn.dimer_chain(spacing=0.5), 0, "0, 1"),
        (bn.honeycomb(), 1, "0, 1"),
        (bn.example("free"), 0, "0, 1"),
        (bn.egg_box(50, 50), [0, 1], "0, 1, 2"),  # they part only quadratically
        (bn.Crystal(bn.Lattice.line(), P.matrix([[P.cosine(9), 0], [0, P.cosine(9)]])), 0, "0, 1"),
        # A narrow band crosses a wide one, at no special k.
        (bn.Crystal(bn.Lattice.line(), P.matrix([[P.cosine(60) + 38, 0], [0, 0]])), 0, "0, 1"),
    ],
)
def test_a_group_that_touches_another_band_is_refused(crystal, band, remedy):
    with pytest.raises(ValueError, match=rf"touches band .* as band=\[{remedy}\]"):
        functions(crystal, band)


def test_a_real_gap_under_tol_is_not_refused():
    wells = P.gaussian_wells([(0.1, -900, 0.04), (0.5, -900, 0.04)])
    bands = bn.plane_waves(bn.Crystal(bn.Lattice.line(), wells), 2, tol=0.1)
    bonding, pair = bn.wannier(bands, 0), bn.wannier(bands, [0, 1])
    assert bands.tol / 5 > 2 * pair.neighbours().J
    assert bonding.centres[0, 0] == pytest.approx(0.3, abs=1e-4)


def test_a_chern_band_is_refused():
    with pytest.raises(ValueError, match="has a Chern number of 1,"):
        functions(bn.twisted_bilayer(1.2), 0)


@long
def test_a_stack_of_chern_layers_is_refused():
    lattice = np.diag([0, 0, 8.0])
    lattice[:2, :2] = bn.twisted_bilayer(1.2).lattice.vectors
    lattice, wave = bn.Lattice(lattice), 8 * np.exp(-1j * np.radians(89.6))
    top, bottom = (
        P.fourier({(1, 0, 0): c, (-1, 1, 0): c, (0, -1, 0): c, (0, 0, 1): 8})
        for c in (wave, wave.conj())
    )
    T = P.fourier({(0, 0, 0): -8.5, (0, 1, 0): -8.5, (-1, 1, 0): -8.5}, hermitian=False)
    corners = lattice.k_cartesian([[1 / 3, 1 / 3, 0], [2 / 3, -1 / 3, 0]])
    V, A = -P.matrix([[top, T], [T.conj(), bottom]]), [np.diag(part) for part in corners.T]
    with pytest.raises(ValueError, match="Chern numbers"):
        functions(bn.Crystal(lattice, V, 0.62, "meV/nm", vector_potential=A), 0, tol=0.1)


def test_a_mesh_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(fitting, "MAX_WANNIER_POINTS", 20)
    with pytest.raises(ValueError, match="MAX_WANNIER_POINTS"):
        functions(chain(0.1), 0)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda w: bn.wannier(w.crystal, 0), "Bands that a solver returns"),
        (lambda w: bn.wannier(bn.plane_waves(w.crystal, 1), 1), "from 0 to 0"),
        (lambda w: bn.wannier(bn.plane_waves(w.crystal, 1), []), "at least one band"),
        (lambda w: w.hopping([0.5, 0]), "whole numbers"),
        (lambda w: w.hopping([1, 0, 0]), "shape"),
        (lambda w: w.neighbours(0), "from 1 to 100"),
        (lambda w: w.hubbard_u(0.01), "needs it"),
        (lambda w: w.coulomb_u(0), "must be positive"),
        (lambda w: known("dimer").coulomb_u(), "infinite on a line"),
        (lambda w: w.to_wannier90("results/"), "start of the files' names"),
        (lambda w: bn.plot_wannier(w.crystal), "result of bn.wannier"),
        (lambda w: bn.plot_wannier(w, 2), "from 0 to 1"),
        (lambda w: bn.plot_wannier(w, plane=np.eye(3)[:2]), "3-D crystal"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(known("lopsided"))


# The result


@pytest.mark.parametrize("name", ["spiral", "superlattice"])
@pytest.mark.parametrize(
    "clone", [lambda w: w, copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))]
)
def test_a_result_is_frozen_and_can_be_copied(name, clone):
    w, x = clone(known(name)), [0.1, 0.7]
    assert np.array_equal(w.values(x), known(name).values(x)) and repr(w) == repr(known(name))
    with pytest.raises(dataclasses.FrozenInstanceError):
        w.error = 0
    for array in (w.centres, w.spreads, w.onsite, w.interaction, clone(w.neighbours()).hoppings):
        assert not array.flags.writeable
    w.hopping(1)[:] = 0
    assert w.hopping(1).any()


def test_shapes_and_what_lies_beyond_the_mesh():
    w = known("lopsided")
    assert w.hopping((1, 0)).shape == (2, 2) and w.hopping([[1, 0]]).shape == (1, 2, 2)
    assert w.hopping([-1, 1]) == pytest.approx(w.hopping([1, -1]).T, abs=1e-12)
    assert not w.hopping([500, 0]).any() and not w.values([w.mesh[0], 0.3]).any()
    assert w.values(np.zeros((0, 2))).shape == (2, 0) and w.energies(np.zeros((0, 2))).shape == (
        0,
        2,
    )
    assert known("spiral").values([0, 1, 2]).shape == (2, 3, 2)
    assert w.neighbours(100).distance > w.neighbours(99).distance


def test_hubbard_u_in_kilohertz():
    crystal = bn.Crystal(bn.Lattice.line(0.532), P.cosine(10), mass=86.909, units="kHz/um")
    w = functions(crystal, 0)
    g = 4 * np.pi * constants.hbar**2 * 5.3e-9 / (86.909 * constants.atomic_mass)
    expected = g * (1e6 * w.interaction) ** 3 / constants.h / 1000
    assert w.hubbard_u(0.0053, across=w.interaction[0] ** 2) == pytest.approx(expected)


@pytest.mark.parametrize(
    "amplitudes, band",
    [
        ([60, 12], [0]),
        pytest.param([40, 40], [1, 2], marks=long),
        pytest.param([30, 40, 50], [0], marks=long),
    ],
)
def test_coulomb_u_is_a_sum_over_pairs_of_points(amplitudes, band):
    d = len(amplitudes)
    w = functions(bn.Crystal(bn.Lattice(np.eye(d)), P.cosine(amplitudes)), band)
    step, side = (1 / 24, 120) if d == 2 else (1 / 20, 50)
    r = w.centres[0] + step * (np.indices([side] * d).reshape(d, -1).T - side // 2)
    density = (w.values(r)[0] ** 2).reshape([side] * d) * step**d
    pairs = fftconvolve(density, np.flip(density))
    distances = step * np.linalg.norm(np.indices(pairs.shape) - (side - 1), axis=0)
    distances[distances == 0] = step / (3.900265 if d == 2 else 2.837297)  # Madelung's constants
    assert w.coulomb_u(2.5)[0] == pytest.approx((pairs / distances).sum() / 2.5, rel=1e-3)


# Files and figures


@pytest.mark.parametrize(
    "name, electronvolts, angstroms",
    [
        ("superlattice", 1e-3, 10),
        ("spiral", 27.211386, 0.529177),
        ("magnetic", 27.211386, 0.529177),
        ("lopsided", 27.211386, 0.529177),
    ],
)
def test_pythtb_reads_the_same_bands(name, electronvolts, angstroms, tmp_path):
    w = known(name)
    lattice, d = w.crystal.lattice, w.crystal.dim
    w.to_wannier90(tmp_path / "new folder" / "model.v1")
    files = pythtb.w90(str(tmp_path / "new folder"), "model.v1")
    assert files.lat[:d, :d] == pytest.approx(lattice.vectors * angstroms, rel=1e-6)
    assert files.xyz_cen[:, :d] == pytest.approx(w.centres * angstroms, rel=1e-6)
    k = random_k(lattice, 5)
    found = files.model().solve_all(np.pad(lattice.k_reduced(k), ((0, 0), (0, 3 - d)))).T
    assert found == pytest.approx(w.energies(k) * electronvolts, rel=1e-7)
    R = (1, 0, 0)
    assert files.ham_r[R]["h"] == pytest.approx(w.hopping(R[:d]) * electronvolts, rel=1e-7)


def test_a_failed_export_leaves_the_old_files(tmp_path, monkeypatch):
    known("dimer").to_wannier90(tmp_path / "model")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def failing(model):
        yield "a first line"
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(wannier90, "hr_lines", failing)
    with pytest.raises(OSError, match="No space"):
        known("superlattice").to_wannier90(tmp_path / "model")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_plot_shows_the_values_on_the_given_axes():
    _, (left, right) = plt.subplots(1, 2)
    assert bn.plot_wannier(known("dimer"), ax=left) is left
    x, y = left.lines[1].get_data()
    assert y == pytest.approx(known("dimer").values(x)[1])

    w = known("lopsided")
    picture = bn.plot_wannier(w, 1, right, width=1.5).collections[0]
    r = np.asarray(picture.get_coordinates())[::10, ::10].reshape(-1, 2)
    assert picture.get_array().data[::10, ::10].ravel() == pytest.approx(w.values(r)[1])
    assert bn.plot_wannier(known("spiral"), component=1, part="phase").get_ylabel() == "phase of w₁"


@long
def test_a_plot_in_three_dimensions_finds_the_function():
    w = functions(bn.Crystal(bn.Lattice.cubic(), P.cosine(40)), [1, 2, 3])
    for index, axis in enumerate("xyz"):
        ax = bn.plot_wannier(w, index)
        assert ax.get_xlabel()[0] == axis and ax.collections[0].get_array().min() < -3
    assert "(0.71, 0.71, 0)" in bn.plot_wannier(w, plane=[[1, 1, 0], [0, 0, 1]]).get_xlabel()
