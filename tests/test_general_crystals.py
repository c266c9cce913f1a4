"""Crystals with components, a vector potential or a mass that is not one number."""

import copy
import itertools
import math
import pickle

import numpy as np
import pytest
import torch
from numpy import cos, exp, pi, sin
from numpy.testing import assert_allclose

import bloch_nb as bn
from bloch_nb.geometry.sampling import band_shifts, check_points
from bloch_nb.model.packing import pack_crystal, same_crystal, unpack_crystal
from bloch_nb.nn.archive import read_archive, write_archive

P = bn.potentials
LINE, SQUARE = bn.Lattice.line(), bn.Lattice.square()
X, Y, Z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
ONE = np.eye(2)


def parameter(value):
    return torch.tensor(value, dtype=torch.float64, requires_grad=True)


def fields_of(crystal):
    return [f for f in (crystal.fields.V, crystal.fields.w, *crystal.fields.A) if f]


def dense_energies(crystal, k, reach):
    "The energies from one dense matrix of the crystal's fields, with indices up to `reach`."
    F, n, d = crystal.fields, crystal.n_components, crystal.dim
    m = np.array(list(itertools.product(range(-reach, reach + 1), repeat=d)))
    G = m @ crystal.cell.reciprocal.vectors
    differences, back = np.unique((m[:, None] - m).reshape(-1, d), axis=0, return_inverse=True)

    def operator(field):
        blocks = field.spectrum(differences @ crystal.cell.reciprocal.vectors).numpy()[..., back]
        blocks = blocks * np.eye(n)[..., None] if field.n == 1 else blocks
        return blocks.reshape(n, n, len(m), len(m)).transpose(0, 2, 1, 3).reshape(n * len(m), -1)

    momenta = [np.diag(np.tile(q, n)) for q in (G + np.multiply(k, crystal.length)).T]
    momenta = [p - operator(A) for p, A in zip(momenta, F.A, strict=True)] if F.A else momenta
    w, H = operator(F.w) if F.w else np.eye(n * len(m)), operator(F.V)
    for i, j in zip(*np.nonzero(F.inverse_mass), strict=True):
        H = H + F.inverse_mass[i, j] / 2 * momenta[i] @ w @ momenta[j]
    return np.linalg.eigvalsh(H) * crystal.energy_unit + crystal.mean


# The fields state the right Hamiltonian


def test_a_magnetic_lattice():
    written = bn.Crystal(
        SQUARE,
        lambda x, y: 10 * (cos(2 * pi * x) + cos(2 * pi * y)) + 4 * sin(2 * pi * (x + y)),
        vector_potential=lambda x, y: (3 * sin(2 * pi * y), 2 * cos(2 * pi * x)),
    )
    assert same_crystal(written, bn.example("magnetic")) and not written.fields.time_reversal
    right = [-2.65527, 10.72143, 14.23633, 22.00990]
    assert_allclose(dense_energies(written, [-1, -2], 5)[:4], right, atol=1e-5)


def test_rashba_coupling_takes_its_components_from_the_vector_potential():
    crystal = bn.Crystal(bn.Lattice.square(2), vector_potential=[0.3 * Y, -0.3 * X])
    assert (crystal.n_components, crystal.fields.V.n) == (2, 1)
    assert_allclose(dense_energies(crystal, [0.3, 0.4], 1)[:2], 0.125 + 0.09 + np.r_[-0.15, 0.15])
    assert crystal.values([0, 0]).shape == (1, 2, 2)
    assert_allclose(crystal.vector_potential_values([0, 0]), [[0.3 * Y, -0.3 * X]])


WANG = {"lattice_constant": 0.352, "mass": 0.6, "amplitude": 20.8, "phase": 107.7}


@pytest.mark.parametrize(
    "crystal, at_gamma, at_kappa",
    [
        (bn.twisted_bilayer(1.2), [-22.9925, -21.2526, -17.0423], [-22.7323, -22.1733, -15.3002]),
        (
            bn.twisted_bilayer(3.89, **WANG, tunnelling=-23.8),
            [-28.0437, -5.0747, 3.0906],
            [-36.8968, -17.9719, 36.8001],
        ),
    ],
)
def test_a_twisted_bilayer(crystal, at_gamma, at_kappa):
    kappa = crystal.lattice.k_cartesian([1 / 3, 1 / 3])
    assert_allclose(dense_energies(crystal, [0, 0], 5)[:3], at_gamma, atol=1e-4)
    assert_allclose(dense_energies(crystal, kappa, 5)[:3], at_kappa, atol=1e-4)


def test_a_twisted_bilayer_follows_its_formula_and_keeps_its_cell():
    named = bn.twisted_bilayer(2.0)
    g = 4 * pi / 3**0.5 / (0.3472 / 2 / sin(np.radians(1.0)))
    b1, b2 = g * np.array([[1, 0], [1 / 2, 3**0.5 / 2]])
    sizes = []

    def V(x, y):
        sizes.append(len(x))
        p1, p2 = b1[0] * x, b2[0] * x + b2[1] * y
        top, bottom = (
            16 * sum(cos(p + psi) for p in (p1, p2 - p1, -p2)) for psi in np.radians([-89.6, 89.6])
        )
        T = -8.5 * (1 + exp(1j * p2) + exp(1j * (p2 - p1)))
        return [[-top, -T], [-T.conj(), -bottom]]

    A = [np.diag(pair) for pair in zip((b1 + b2) / 3, (2 * b1 - b2) / 3, strict=True)]
    assert same_crystal(bn.Crystal(named.lattice, V, 0.62, "meV/nm", vector_potential=A), named)
    assert sum(sizes) < 260_000  # its four real functions share one set of samples
    assert_allclose(named.fields.centre, b1 / 2 * named.length, atol=1e-12)
    assert len({bn.twisted_bilayer(angle).cell for angle in np.linspace(0.3, 9, 12)}) == 1


def test_a_smooth_mass():
    mass = lambda x, y: 1 + 0.4 * cos(2 * pi * x) * sin(2 * pi * y)  # noqa: E731
    crystal = bn.Crystal(SQUARE, P.cosine([10, 0]), mass)
    right = [0.05161, 7.39547, 17.29613, 24.71213]
    assert_allclose(dense_energies(crystal, [1, 2], 6)[:4], right, atol=1e-5)
    assert_allclose(crystal.mean_mass / np.array(crystal.fields.w_range), [1.4, 0.6], rtol=1e-9)
    assert crystal.mass(0.1, 0.2) == pytest.approx(mass(0.1, 0.2)) and crystal.fields.time_reversal


def test_two_masses():
    energies = dense_energies(bn.example("superlattice"), [0], 200)
    assert_allclose(energies[:2], [59.71029, 395.70253], atol=0.03)  # a kink converges as 1/G


@pytest.mark.parametrize("mass", [[[2, 0.3], [0.3, 0.5]], (2, 0.5), torch.eye(2) * 3])
def test_a_mass_tensor(mass):
    crystal, k = bn.Crystal(bn.Lattice.hexagonal(3), mass=mass), np.array([0.1, 0.2])
    tensor = np.diag(mass) if np.ndim(mass) == 1 else np.asarray(mass, float)
    assert dense_energies(crystal, k, 1)[0] == pytest.approx(k @ np.linalg.solve(tensor, k) / 2)
    assert np.linalg.det(crystal.fields.inverse_mass) == pytest.approx(1)
    assert_allclose(crystal.mass, tensor)


DISC = pi * 0.2**2


@pytest.mark.parametrize(
    "lattice, mass, regions",  # the share of the cell that each mass fills
    [
        (LINE, 2 - P.kronig_penney(1.5, 0.3), {0.5: 0.3, 2: 0.7}),
        (LINE, P.kronig_penney(1, 1) + P.kronig_penney(1, 0.5) + 1, {3: 0.5, 2: 0.5}),
        (LINE, P.pixels([1, 2, 4]), {1: 1 / 3, 2: 1 / 3, 4: 1 / 3}),
        (SQUARE, P.pixels([[0, 1]]) / 2 + 1, {1: 0.5, 1.5: 0.5}),
        (SQUARE, 1 + P.muffin_tin(0.2, 2, [(0, 0), (0.4, 0)]), {3: 2 * DISC, 1: 1 - 2 * DISC}),
        (SQUARE, 1 + P.muffin_tin(0.2, 2) + P.muffin_tin(0.2, 1), {4: DISC, 1: 1 - DISC}),
        (
            SQUARE,
            1 + P.muffin_tin(0.4, 2) + P.muffin_tin(0.2, -2.5, [(0.9, 0)]),
            {0.5: DISC, 3: 3 * DISC, 1: 1 - 4 * DISC},
        ),
    ],
)
def test_the_inverse_of_a_flat_mass_is_exact(lattice, mass, regions):
    crystal = bn.Crystal(lattice, mass=mass)
    assert 1 / crystal.mean_mass == pytest.approx(sum(s / m for m, s in regions.items()), rel=1e-13)
    assert crystal.fields.w.survey.horizon == math.inf
    r = np.random.default_rng(0).random((200, lattice.dim))
    assert_allclose(crystal.mass_values(r), bn.Crystal(lattice, mass).values(r))
    low, high = crystal.mean_mass / np.array(crystal.fields.w_range[::-1])
    assert low <= min(regions) + 1e-12 and high == pytest.approx(max(regions))


def test_barriers_that_cross_are_sampled():
    crystal = bn.Crystal(LINE, mass=1 + P.muffin_tin(0.2, 1, [[0], [0.3]]))
    assert 1 / crystal.mean_mass == pytest.approx(0.3 + 0.6 / 2 + 0.1 / 3, abs=1e-7)


def test_what_is_trivial_is_dropped():
    crystal = bn.Crystal(SQUARE, P.cosine(1) * ONE, vector_potential=(0, 0.0))
    F = crystal.fields
    assert (crystal.n_components, F.V.n, F.A, F.w, F.time_reversal) == (2, 1, (), None, True)
    assert bn.Crystal(LINE, P.fourier({1: 1j * X})).fields.time_reversal  # which is -2 sin 2πx X
    assert not bn.Crystal(LINE, P.matrix(Y)).fields.time_reversal


# Every way to write one matrix: [[1 + 4 cos 2πx, 3 exp(2πix)], [3 exp(-2πix), -1]]


def wave(x):
    return 3 * exp(2j * pi * x)


def diagonal(x):
    return 1 + 4 * cos(2 * pi * x)


def rows(x):
    return [[diagonal(x), wave(x)], [np.conj(wave(x)), -1]]


def in_torch(x):
    c, s, (x_, y_, z_) = (
        torch.cos(2 * pi * x),
        torch.sin(2 * pi * x),
        torch.tensor(np.array([X, Y, Z])),
    )
    return 3 * c * x_ - 3 * s * y_ + (2 * c + 1) * z_ + 2 * c * torch.eye(2)


T = P.fourier({1: 3}, hermitian=False)
COS, SIN = P.cosine(1), P.fourier({1: 1 / 2j})
WAYS = {
    "rows": rows,
    "a ragged array": lambda x: np.array(rows(x)),
    "points last": lambda x: np.array([[e + 0 * x for e in row] for row in rows(x)]),
    "points first": lambda x: np.array([[e + 0 * x for e in row] for row in rows(x)]).T.conj(),
    "Pauli matrices": lambda x: (
        wave(x).real * X - wave(x).imag * Y + Z + 2 * cos(2 * pi * x) * (ONE + Z)
    ),
    "torch": in_torch,
    "functions": [[diagonal, wave], [lambda x: wave(-x), -1]],
    "potentials": [[1 + 4 * COS, T], [T.conj(), -1]],
    "twice made": [[1 + 4 * COS, T], [P.fourier({-1: 3}, hermitian=False), -1]],
    "an object array": np.array([[1 + 4 * COS, 3 * COS + 3j * SIN], [3 * COS - 3j * SIN, -1]]),
    "a sum": 3 * (X * COS - SIN * Y) + P.matrix(Z) + 2 * COS + COS * Z * 2,
    "a scalar and a function": 5 - (5 - P.matrix(rows) * 2 / 2),
    "coefficients": P.fourier({0: Z, 1: [[2, 3], [0, 0]]}),
    "both partners": P.fourier({0: Z, 1: [[2, 3], [0, 0]], -1: torch.tensor([[2, 0], [3, 0]])}),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("name", ["potential", "vector_potential"])
def test_every_way_to_write_a_matrix(name, way):
    crystal = bn.Crystal(LINE, **{name: way})
    (field,) = crystal.fields.A or [crystal.fields.V]
    right = np.stack([Z, [[2, 3], [0, 0]], [[2, 0], [3, 0]], 0 * Z], axis=-1)
    assert_allclose(field.spectrum(2 * pi * np.array([[0], [1], [-1], [2]])), right, atol=1e-12)
    assert field.bandwidth == pytest.approx(2 * pi) and field.survey.is_even and not field.is_real
    for x in ([0.1], [0.1, 0.7]):  # as many points as rows must not confuse it
        values = crystal.values(x) if name == "potential" else crystal.vector_potential_values(x)
        assert_allclose(values.reshape(-1, 2, 2), [rows(point) for point in x], atol=1e-12)


def test_a_function_for_one_point_is_not_called_at_every_point():
    calls = []
    bn.Crystal(LINE, lambda x: calls.append(1) or np.array(rows(x)))
    assert len(calls) < 2000


@pytest.mark.parametrize(
    "V, right",
    [
        (lambda x: np.sum(np.array([1, 2]) * cos(2 * pi * np.array([1, 2]) * x)), [3, 1]),
        (lambda x: np.linalg.norm([cos(pi * x) ** 2, 0 * x]), [1, 0]),
        (lambda x: np.diag([cos(2 * pi * x), 0 * x]), [np.diag([1, 0]), np.diag([-1, 0])]),
        (lambda x: [[np.linalg.norm([cos(pi * x) ** 2]), 0], [0, 0 * x]], [(ONE + Z) / 2, 0 * Z]),
    ],
)
def test_a_function_for_one_point_does_not_mix_the_points(V, right):
    assert_allclose(bn.Crystal(LINE, V).values([0, 0.5]), right, atol=1e-12)


def test_plain_rows_are_still_samples():
    assert bn.Crystal(SQUARE, [[1, 0], [0, -1]]).n_components == 1


def test_multiples_of_one_function_share_a_table():
    M = np.random.default_rng(0).normal(size=(8, 8))
    crystal = bn.Crystal(LINE, lambda x: cos(2 * pi * x) * (M + M.T) + np.eye(8))
    assert len(crystal.fields.V.source.terms) <= 2
    assert_allclose(crystal.values(0.5)[0], np.eye(8) - M - M.T, atol=1e-12)


def test_a_survey_bounds_a_matrix():
    step = P.kronig_penney(10, 0.3)
    scalar, matrix = (bn.Crystal(LINE, V).fields.V.survey for V in (step, step * (X + Y + Z)))
    assert scalar.power(0) == pytest.approx(100 * 0.3 * 0.7, rel=1e-4)  # by Parseval's theorem
    for g in (0, 100, 1e5):
        assert 3 * scalar.power(g) * 0.999 <= matrix.power(g) <= 6.001 * scalar.power(g)
    sampled = bn.Crystal(LINE, lambda x: 10 * (abs(x % 1 - 0.5) < 0.15) * Y).fields.V
    assert sampled.survey.power(math.inf) > 0 and sampled.doubt(np.zeros((1, 1))).real > 0


# Gradients


def test_gradients_reach_every_field():
    p = parameter([2.0, 0.0, 0.5, 0.3])
    crystal = bn.Crystal(
        bn.Lattice.line(2),
        lambda x: [[p[0] * torch.cos(pi * x), 1j * p[1]], [-1j * p[1], 0]],
        1 + P.kronig_penney(1, p[3]),
        vector_potential=p[2] * P.matrix(Z),
    )
    F, G = crystal.fields, np.array([[0], [2 * pi]])
    V, A, w = (field.with_gradients(G) for field in (F.V, *F.A, F.w))
    assert torch.equal(V.detach(), F.V.spectrum(G)) and not F.V.spectrum(G).requires_grad
    total = (V[0, 0, 1].real + V[0, 1, 0].imag) * crystal.energy_unit + A[1, 1, 0].real
    (total + w[0, 0, 0].real / crystal.mean_mass).backward()
    assert_allclose(p.grad, [1 / 2, 1, -2, (1 / 2 - 1) / 2], atol=1e-10)


def test_a_vector_potential_that_is_zero_now_keeps_its_gradient():
    (A,) = bn.Crystal(LINE, vector_potential=parameter(0.0)).fields.A
    assert A.with_gradients(np.zeros((1, 1))).requires_grad


@pytest.mark.parametrize("value", [2.0, [[2.0, 0.0], [0.0, 8.0]]])
def test_gradients_reach_a_constant_mass(value):
    crystal = bn.Crystal(SQUARE, mass=(m := parameter(value)))
    (crystal.fields.inverse_mass_with_gradients()[0, 0] / crystal.mean_mass).backward()
    assert m.grad.flatten()[0] == pytest.approx(-1 / 4)


def test_gradients_reach_the_place_and_width_of_a_smooth_mass():
    def inverse(p):
        crystal = bn.Crystal(LINE, mass=1 + P.gaussian_wells([(p[0], p[1], p[2])]))
        return crystal.fields.w.with_gradients(np.array([[2 * pi]])).real.sum() / crystal.mean_mass

    inverse(p := parameter([0.2, 0.5, 0.05])).backward()
    step = 1e-5 * torch.tensor([1, 2, 3])
    change = (inverse(p.detach() + step) - inverse(p.detach() - step)) / 2
    assert (p.grad @ step.double()).item() == pytest.approx(change.item(), rel=1e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda p: {"potential": lambda x: [[1.0 * (torch.as_tensor(x) % 1 < p), 0], [0, 0]]},
        lambda p: {"potential": lambda x: [[p.item(), 0], [0, p]]},
        lambda p: {"mass": 1 + P.muffin_tin(p, 1, [[0], [0.4]])},
        lambda p: {"mass": 1 + P.wrapped(lambda x: p * torch.cos(2 * pi * x))},
    ],
)
def test_a_wrong_gradient_is_refused(make):
    with pytest.raises(ValueError, match="wrong gradient"):
        for field in fields_of(bn.Crystal(LINE, **make(parameter(0.3)))):
            field.with_gradients(np.zeros((1, 1)))


# Refusals

REFUSED = {
    "Crystal(LINE, lambda x: [[0, wave(x)], [wave(x), 0]])": r"Hermitian.*\[0\]\[1\].*conjugate",
    "Crystal(LINE, lambda x: [[wave(x), 0], [0, 0]])": "complex at.*diagonal",
    "Crystal(LINE, [[0, T], [T, 0]])": "Hermitian",
    "Crystal(LINE, [[0, P.kronig_penney(9, 1e-4) + COS], [COS, 0]])": "Hermitian",
    "Crystal(LINE, [[0, P.fourier({500: 1})], [0, 0]])": "Hermitian",
    "Crystal(LINE, 1j * COS)": "must be real",
    "Crystal(LINE, vector_potential=[[0, 1], [0, 0]])": "vector potential must be a Hermitian",
    "Crystal(SQUARE, Y)": "potentials.matrix",
    "Crystal(LINE, Z)": "potentials.matrix",
    "COS + Z": "potentials.matrix",
    "P.fourier({1: X, -1: Z})": "conjugate transpose",
    "P.fourier({0: [[0, 1], [0, 0]]})": r"fails at m = \(0,\)",
    "Crystal(SQUARE, vector_potential=lambda x, y: (-y, x))": "not periodic.*net flux",
    "Crystal(SQUARE, vector_potential=[0, lambda x, y: 1e-4 * x])": "net flux",
    "Crystal(SQUARE, vector_potential=[1, 2, 3])": "list of 2 entries.*got 3",
    "Crystal(SQUARE, vector_potential=lambda x, y: cos(2 * pi * x))": "list of 2 entries",
    "Crystal(SQUARE, vector_potential=lambda x: [0, 0])": r"function of \(x, y\)",
    "Crystal(LINE, vector_potential=1e9)": "MAX_STRENGTH",
    "Crystal(LINE, COS * X, vector_potential=np.eye(3))": "2 × 2 and 3 × 3",
    "COS * X + P.matrix(np.eye(4))": "2 × 2 and 4 × 4",
    "P.fourier({1: X, 2: np.eye(3)})": "2 × 2 and 3 × 3",
    "Crystal(LINE, [[COS * X, 0], [0, COS]])": "must be a scalar",
    "Crystal(LINE, [[COS, 0], [0]])": "square",
    "Crystal(LINE, lambda x: [[x * 0, 0, 0], [0, 0, 0]])": "square",
    "Crystal(LINE, lambda x: [[np.sqrt(-1 + 0 * x), 0], [0, 0]])": "NaN",
    "P.matrix(np.eye(9))": "MAX_COMPONENTS",
    "Crystal(LINE, [[COS] * 9] * 9)": "MAX_COMPONENTS",
    "Crystal(LINE, lambda x: cos(2 * pi * x) * np.eye(9))": "MAX_COMPONENTS",
    "Crystal(LINE, lambda x: cos(2 * pi * x) * np.eye(11))": "MAX_COMPONENTS",
    "Crystal(LINE, lambda x: [[0 * x] * 11] * 11)": "MAX_COMPONENTS",
    "Crystal(SQUARE, vector_potential=[np.eye(9), 0])": "MAX_COMPONENTS",
    "Crystal(LINE, mass=-0.5)": "positive.*Holes.*-H",
    "Crystal(SQUARE, mass=[[1, 2], [2, 1]])": "positive.*principal",
    "Crystal(LINE, mass=lambda x: cos(2 * pi * x))": "positive.* at ",
    "Crystal(LINE, mass=P.kronig_penney(0.1, 0.5))": "positive; got 0",
    "Crystal(LINE, mass=P.pixels([1, -1]))": "positive",
    "Crystal(LINE, mass=lambda x: 1e-9 + sin(pi * x) ** 2)": "MAX_MASS_RATIO",
    "Crystal(LINE, mass=lambda x: 2 + x**2 / 9 + x)": "mass is not periodic",
    "Crystal(SQUARE, mass=[[1, 0.2], [0, 1]])": "symmetric",
    "Crystal(SQUARE, mass=np.eye(3))": r"\(2, 2\) tensor",
    "Crystal(SQUARE, mass=2 + COS * Z)": "Only a constant mass",
    "bn.twisted_bilayer(0)": "above 0",
    "bn.twisted_bilayer(parameter(1.0))": "autograd",
}


@pytest.mark.parametrize("code", REFUSED)
def test_refusals(code):
    with pytest.raises(ValueError, match=REFUSED[code]):
        eval(code, globals() | {"Crystal": bn.Crystal})


# Copies and files

KEPT = {
    "a far grating": lambda: bn.Crystal(SQUARE, P.muffin_tin(0.3, -9) + P.fourier({(300, 0): 9j})),
    "a sampled step": lambda: bn.Crystal(LINE, lambda x: 30.0 * (x % 1 < 0.3)),
    "pixels": lambda: bn.Crystal(SQUARE, P.pixels(np.eye(3)) - P.sampled(Z), [[2, 1], [1, 2]]),
    "functions": lambda: bn.Crystal(LINE, rows, lambda x: 6 + diagonal(x), vector_potential=rows),
    "gradients": lambda: bn.Crystal(
        LINE, P.gaussian_wells([(0.2, parameter(3.0), 0.1)]) * Y, parameter(2.0)
    ),
    "zero now": lambda: bn.Crystal(LINE, vector_potential=parameter(0.0)),
    "two masses": lambda: bn.example("superlattice"),
    "a bilayer": lambda: bn.twisted_bilayer(1.7),
}


@pytest.mark.parametrize("make", KEPT.values(), ids=KEPT)
def test_a_saved_or_copied_crystal_is_as_good_as_the_first(make, tmp_path):
    crystal = make()
    write_archive(tmp_path / "x", "bands", pack_crystal(crystal))
    loaded = unpack_crystal(read_archive(tmp_path / "x", "bands"))
    rebuilt = bn.Crystal(
        loaded.lattice,
        loaded.potential,
        loaded.mass,
        loaded.units,
        vector_potential=loaded.vector_potential,
    )
    G = crystal.cell.reciprocal.ball(50)
    for twin in (loaded, rebuilt, pickle.loads(pickle.dumps(crystal)), copy.deepcopy(crystal)):
        assert same_crystal(twin, crystal) and repr(twin) == repr(crystal)
        assert twin.cell == crystal.cell and twin.fields.w_range == crystal.fields.w_range
        for a, b in zip(fields_of(twin), fields_of(crystal), strict=True):
            assert a.bandwidth == b.bandwidth and a.survey.horizon == b.survey.horizon
            assert_allclose(a.doubt(G), b.doubt(G), atol=1e-20)
            for g in (0, 1000, math.inf):
                assert a.survey.tail(g) == pytest.approx(b.survey.tail(g), rel=1e-9, abs=1e-25)


def test_crystals_that_differ_are_told_apart():
    options = [
        {},
        {"potential": 1e-6},
        {"potential": P.fourier({(300, 0): 1})},
        {"potential": P.matrix(0 * Z)},
        {"potential": P.matrix(Z)},
        {"mass": 1.001},
        {"mass": [2, 0.5]},
        {"mass": 1 + P.muffin_tin(0.1, 1)},
        {"vector_potential": [0.1, 0]},
        {"vector_potential": [0, 0.1]},
    ]
    crystals = [bn.Crystal(SQUARE, **given) for given in options]
    assert not any(same_crystal(a, b) for a, b in itertools.combinations(crystals, 2))


# Rounding, and geometry


@pytest.mark.parametrize("height, shift", [(5, 0), (100, -100), (1e-20, 0), (1, 1e6)])
def test_a_function_that_is_constant_but_for_rounding_is_a_constant(height, shift):
    sizes = []

    def V(x, y):
        sizes.append(len(x))
        return height * (cos(2 * pi * (x + y)) ** 2 + sin(2 * pi * (x + y)) ** 2) + shift

    crystal = bn.Crystal(SQUARE, V)
    assert crystal.fields.V.bandwidth == 0 and sum(sizes) < 260_000
    assert crystal.mean == pytest.approx(height + shift, abs=1e-13 * height)


def test_a_faint_wave_on_a_large_constant_is_kept():
    V = bn.Crystal(SQUARE, lambda x, y: 1e6 + 1e-6 * cos(2 * pi * x)).fields.V
    assert V.bandwidth == pytest.approx(2 * pi)
    assert V.spectrum(np.array([[2 * pi, 0]])).item() == pytest.approx(5e-7, rel=1e-3)


def test_check_points_can_have_both_signs():
    half, both = (check_points(bn.Lattice.hexagonal(), 0, both_signs=b) for b in (False, True))
    assert (len(half), len(both)) == (7, 13) and abs(both.sum(0)).max() < 1e-12


@pytest.mark.parametrize("lattice", [LINE, bn.Lattice.rectangular(1, 7), bn.Lattice.cubic()])
def test_shifts_give_many_bands(lattice):
    k = check_points(lattice, 20, seed=3, both_signs=True)
    reach = (60, 40, 6)[lattice.dim - 1]
    every = lattice.k_cartesian(list(itertools.product(range(-reach, reach), repeat=lattice.dim)))
    found, right = (
        np.sort(np.linalg.norm(k[:, None] + G, axis=-1))[:, :100]
        for G in (band_shifts(lattice, 0, 100), every)
    )
    assert_allclose(found, right)
