import math
import warnings

import numpy as np
import pytest
import torch
from cases import HEXAGONAL, SQUARE, grid, random_k, solved
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import exp1, mathieu_a

import bloch_nb as bn
from bloch_nb import potentials as P

TAU = 2 * np.pi
X, Y = np.meshgrid(*[np.arange(12) / 12] * 2, indexing="ij")
COSINES = {
    "numpy": lambda x, y: 10 * (np.cos(TAU * x) + np.cos(TAU * y)),
    "torch": lambda x, y: 10 * (torch.cos(TAU * x) + torch.cos(TAU * y)),
    "methods": lambda x, y: 10 * ((TAU * x).cos() + (TAU * y).cos()),
    "math": lambda x, y: 10 * (math.cos(TAU * x) + math.cos(TAU * y)),
    "exponentials": lambda x, y: sum(5 * np.exp(s * 1j * TAU * t) for s in (1, -1) for t in (x, y)),
    "array": 10 * (np.cos(TAU * X) + np.cos(TAU * Y)),
    "lists": P.sampled((10 * (np.cos(TAU * X) + np.cos(TAU * Y))).tolist()),
    "fourier": P.fourier({(1, 0): 5, (-1, 0): 5, (0, -1): 5}),
    "sum": 2 * P.cosine([5, 0]) + (1 - P.cosine([0, -20]) / 2) - 1,
}


@pytest.mark.parametrize("potential", COSINES.values(), ids=COSINES)
def test_every_way_to_write_a_potential_agrees(potential):
    crystal, k = bn.Crystal(SQUARE, potential), random_k(SQUARE, 5)
    assert_allclose(bn.plane_waves(crystal).energies(k), solved("cosine").energies(k), atol=1e-3)
    assert_allclose(crystal.values(k), bn.example("cosine").values(k), atol=1e-9)


@pytest.mark.parametrize("lattice", [bn.Lattice.line(), HEXAGONAL, bn.Lattice.fcc(1.5)])
@pytest.mark.parametrize(("shape", "atol"), [("gaussian", 1e-8), ("muffin", 0.02)])
def test_coefficients_match_values(lattice, shape, atol):
    centre = [0.3, 0.1, 0.7][: lattice.dim]
    V = (
        P.gaussian_wells([(centre, 3, 0.2)])
        if shape == "gaussian"
        else P.muffin_tin(0.3, 3, [centre])
    )
    r, G = grid(lattice, [2000, 100, 30][lattice.dim - 1]), lattice.reciprocal.ball(9)
    numerical = np.exp(-1j * G @ r.T) @ bn.Crystal(lattice, V).values(r) / len(r)
    assert_allclose(V.coefficients(lattice, G), numerical, atol=atol)


@pytest.mark.parametrize(
    ("name", "mean"),
    [("muffin", -60 * np.pi * 0.3**2), ("honeycomb", 2 * TAU * 0.1**2 * -150 / (3**0.5 / 2))],
)
def test_the_mean_of_a_shape_is_exact(name, mean):
    assert_allclose(bn.example(name).mean, mean)


def test_the_energy_unit_falls_as_the_square_of_the_cell():
    assert_allclose(bn.Crystal(bn.Lattice.square(2)).energy_unit, 0.25)


def test_an_array_runs_along_the_lattice_vectors_even_in_a_skewed_cell():
    lattice = bn.Lattice([[1, 0], [2.5, 0.8]])
    values = np.random.default_rng(0).normal(size=(6, 6))
    assert_allclose(
        bn.Crystal(lattice, values).values(grid(lattice, 6)), values.ravel(), atol=1e-12
    )


def test_a_stripe_written_as_a_function_gives_kronig_penney():
    crystal = bn.Crystal(SQUARE, lambda x, y: np.where(x % 1 < 0.5, 10, 0))
    bands = bn.solve(crystal, 1)
    assert_allclose(
        bands.energies([[0, 0], [np.pi, 0]])[:, 0], [4.005350539, 6.509034235], atol=1e-3
    )


def test_the_error_covers_the_sampling_of_a_curved_step():
    disc = bn.Crystal(SQUARE, P.wrapped(lambda x, y: np.where(np.hypot(x, y) < 0.3, -60, 0)))
    bands, k = bn.solve(disc, 4, tol=1e-2), random_k(SQUARE, 4)
    exact = solved("muffin", bn.plane_waves, 4, 1e-3).energies(k)
    assert bands.converged and abs(bands.energies(k) - exact).max() < bands.error
    with pytest.warns(bn.ConvergenceWarning, match="not known well enough"):
        bn.plane_waves(disc, 1, tol=1e-5, max_waves=2000)


def test_a_sum_over_a_few_images_counts_as_periodic():
    def V(x, y):
        offsets = [(i, j) for i in range(-2, 3) for j in range(-2, 3)]
        return sum(-50 * np.exp(-((x - i) ** 2 + (y - j) ** 2) / 0.02) for i, j in offsets)

    exact = bn.Crystal(SQUARE, P.gaussian_wells([((0, 0), -50, 0.1)]))
    assert_allclose(bn.Crystal(SQUARE, V).values([[7.1, -9.0]]), exact.values([[0.1, 0]]))


def test_a_crystal_does_not_follow_later_changes_to_its_inputs():
    depth, values = torch.tensor(10.0), np.cos(TAU * X)
    crystals = [bn.Crystal(SQUARE, P.cosine(depth)), bn.Crystal(SQUARE, values)]
    depth += 5
    values *= 3
    assert_allclose([c.values([0, 0])[0] for c in crystals], [20, 1])


@pytest.mark.parametrize(("units", "kinetic"), [("eV/angstrom", 7.619964), ("meV/nm", 76.19964)])
def test_units(units, kinetic):
    crystal = bn.Crystal(bn.Lattice.square(5), mass=0.5, units=units)
    assert_allclose(
        bn.solve(crystal, 1, 1e-7 * kinetic).energies([0.2, 0])[0], kinetic * 0.04, rtol=1e-5
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bn.Crystal(SQUARE, lambda x: x), r"\(x, y\)"),
        (lambda: bn.Crystal(SQUARE, lambda x, y: None), "must return numbers"),
        (lambda: bn.Crystal(SQUARE, "cosine"), "bn.potentials"),
        (lambda: bn.Crystal(SQUARE, np.arange(5.0)), "1-dimensional"),
        (lambda: bn.Crystal(SQUARE, P.kronig_penney(1, 0.5)), "coordinate"),
        (lambda: bn.Crystal(SQUARE, P.cosine([1, 2, 3])), "amplitude"),
        (lambda: bn.Crystal(SQUARE, mass=0), "mass must be positive"),
        (lambda: bn.Crystal(SQUARE, units="SI"), "meV/nm"),
        (lambda: P.gaussian_wells([((0, 0), -1, 0)]), "width must be positive"),
        (lambda: P.gaussian_wells([((0, 0), -1)]), "centre, height, width"),
        (lambda: P.muffin_tin(-60, 0.3), "radius must be positive"),
        (lambda: P.fourier({(1, 0): 1, (-1, 0): 2}), "conj"),
        (lambda: P.fourier({(0.5, 0): 1}), "whole-number"),
        (lambda: P.sampled([[1, np.nan], [0, 2]]), r"\(0, 1\)"),
        (lambda: P.sampled([1, 2, 3], endpoint=True), "differ"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()


LINE = bn.Lattice.line()


def lowest_level(widths, heights):
    "The lowest energy at Γ of flat layers on a line, from their transfer matrices."

    def mismatch(E):
        M = np.eye(2)
        for width, height in zip(widths, heights, strict=True):
            q = np.sqrt(2 * (E - height) + 0j)
            c, s = np.cos(q * width), np.sin(q * width)
            M = np.array([[c, s / q], [-q * s, c]]) @ M
        return np.trace(M).real - 2

    E = np.linspace(max(min(heights), -1e4) + 1e-6, np.dot(widths, heights) + 1e-6, 200)
    first = next(i for i, x in enumerate(E) if mismatch(x) < 0)
    return brentq(mismatch, E[first - 1], E[first], xtol=1e-11)


def assert_right_or_not_converged(crystal, right, **options):
    with warnings.catch_warnings(action="ignore", category=bn.ConvergenceWarning):
        bands = bn.plane_waves(crystal, 1, **options)
    assert abs(bands.energies(np.zeros(crystal.dim))[0, 0] - right) <= bands.error + 1e-6
    return bands


@pytest.mark.parametrize(("start", "width", "height"), [(0.3, 0.02, -1e4), (0.6137, 0.004, -8e3)])
def test_a_narrow_step_on_a_line(start, width, height):
    crystal = bn.Crystal(LINE, lambda x: height * ((x % 1 > start) & (x % 1 < start + width)))
    right = lowest_level([width, 1 - width], [height, 0])
    assert_allclose(crystal.mean, height * width, atol=1e-5)
    assert assert_right_or_not_converged(crystal, right).converged


@pytest.mark.parametrize(("centre", "radius"), [((0.75, 0), 0.05), ((-0.91, 0.7), 0.04)])
def test_a_separate_piece_of_a_profile_is_kept(centre, radius):
    def profile(x, y):
        return -20 * (np.hypot(x, y) < 0.2) - 50 * (np.hypot(x - centre[0], y - centre[1]) < radius)

    crystal = bn.Crystal(SQUARE, P.over_sites(profile))
    assert_allclose(crystal.mean, -np.pi * (20 * 0.2**2 + 50 * radius**2), atol=1e-4)
    if centre == (0.75, 0):
        assert_allclose(bn.plane_waves(crystal, 1).energies([0, 0]), -5.0526, atol=1e-3)


@pytest.mark.parametrize(
    ("fine", "tail"),
    [
        (P.fourier({(80, 0): 100}), 4 * 100**2 / (80 * TAU) ** 2),
        (P.fourier({(300, 400): 900j}), 4 * 900**2 / (500 * TAU) ** 2),
        (P.sampled(np.tile([[300.0], [-300]], (128, 1))), 2 * 300**2 / 2 / (128 * TAU) ** 2),
        (P.pixels(np.tile([[300.0], [-300]], (128, 1))), 300**2 / 24 / 128**2),
        # 2π σ⁴ h² E₁(σ² g²), at g = 400
        (P.gaussian_wells([((0.5, 0.5), -3e5, 5e-4)]), TAU * 5e-4**4 * 3e5**2 * exp1(0.2**2)),
    ],
    ids=["grating", "odd grating", "array", "pixels", "gaussian"],
)
def test_exact_waves_beside_a_step_are_counted_however_fine(fine, tail):
    survey = bn.Crystal(SQUARE, P.muffin_tin(0.3, -10) + fine).fields.V.survey
    assert 0.95 * tail < survey.tail(400) < 1.3 * tail
    assert survey.tail(np.inf) == 0


def test_a_fine_sine_makes_a_crystal_uneven():
    assert not bn.Crystal(
        SQUARE, P.muffin_tin(0.3, -10) + P.fourier({(80, 0): 1j})
    ).fields.V.survey.is_even


def test_a_grating_beside_a_step_is_not_dropped():
    plain = bn.plane_waves(bn.Crystal(SQUARE, P.muffin_tin(0.3, -10)), 1, 1e-4).energies([0, 0])
    crystal = bn.Crystal(SQUARE, P.muffin_tin(0.3, -10) + P.fourier({(80, 0): 100}))
    assert not assert_right_or_not_converged(crystal, plain[0, 0] - 0.158, max_waves=500).converged
    crystal = bn.Crystal(LINE, P.kronig_penney(10, 0.5) + P.fourier({2500: 3000}))
    right = lowest_level([0.5, 0.5], [10, 0]) - 4 * 3000**2 / (2500 * TAU) ** 2
    assert assert_right_or_not_converged(crystal, right, max_waves=12_000).converged


@pytest.mark.parametrize(("d", "m", "height"), [(3, 45, 200), (2, 150, 700), (1, 2**17, 6e5)])
def test_a_fine_grating_in_a_function_is_not_dropped(d, m, height):
    crystal = bn.Crystal(
        np.eye(d), lambda x, *_: 5 * np.cos(TAU * x) + height * np.cos(m * TAU * x)
    )
    right = mathieu_a(0, 5 / np.pi**2) * np.pi**2 / 2 - (height / (m * TAU)) ** 2
    assert_allclose(crystal.mean, 0, atol=1e-6)
    assert_right_or_not_converged(crystal, right, max_waves=300)


def test_a_peak_on_a_site_is_noticed_however_narrow():
    V = P.wrapped(lambda x: -1e6 * (abs(x) < 2e-7), [0.3712345])
    assert_right_or_not_converged(
        bn.Crystal(LINE, V), lowest_level([4e-7, 1 - 4e-7], [-1e6, 0]), max_waves=100
    )


def gradient(function, p):
    p = torch.tensor(p, dtype=torch.float64, requires_grad=True)
    bands = bn.plane_waves(bn.Crystal(LINE, function(p)), 1, 1e-5)
    assert bands.converged
    return torch.autograd.grad(bn.differentiable_energies(bands, 0)[0, 0], p)[0]


def test_a_wave_that_is_zero_now_has_its_gradient():
    def waves(p):
        return lambda x: p[0] * torch.cos(TAU * x) + p[1] * torch.cos(2 * TAU * x)

    def tail(p):  # a wide Gaussian on every site is a constant, √(2π) σ
        return P.over_sites(
            lambda x: p[0] * torch.exp(-(x**2) / 0.005) + p[1] * torch.exp(-(x**2) / 2)
        )

    assert_allclose(gradient(waves, [10, 0])[1], 0.07365, atol=2e-5)
    assert_allclose(gradient(tail, [-10, 0])[1], TAU**0.5, rtol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda p: lambda x: p[0] * (x % 1 < p[1]),
        lambda p: lambda x: torch.where((x - p[1]) % 1 < 0.5, p[0], 0),
        lambda p: lambda x: p[0] * torch.sign(torch.cos(TAU * x) - p[1]),
        lambda p: lambda x: p[0] * torch.cos(TAU * x + p[1].item()),
        lambda p: P.cosine(p[0]) + P.wrapped(lambda x: 30.0 * (abs(torch.as_tensor(x)) < p[1])),
        lambda p: P.wrapped(lambda x: p[0] * torch.cos(TAU * x), [[p[1]]]),
    ],
)
def test_a_gradient_that_autograd_cannot_see_is_refused(function):
    with pytest.raises(ValueError, match="wrong gradient"):
        gradient(function, [30, 0.3])


def test_steps_and_kinks_that_autograd_can_see_have_their_gradients():
    up, down = (lowest_level([0.3, 0.7], [30 + h, 0]) for h in (1e-3, -1e-3))
    found = gradient(lambda p: lambda x: p[0] * (torch.as_tensor(x) % 1 < 0.3), [30])
    assert_allclose(found, (up - down) / 2e-3, rtol=1e-3)
    assert_allclose(gradient(lambda p: P.kronig_penney(*p), [30, 0.3])[1], 13.09, atol=0.01)
    shifted = gradient(lambda p: lambda x: 30 * ((x - p[0]) % 1 - 0.5).abs(), [0.3])
    assert_allclose(shifted, 0, atol=1e-3)


def test_pixels_are_flat_layers():
    heights = np.random.default_rng(0).uniform(-30, 0, 16)
    right = lowest_level([1 / 16] * 16, heights)
    assert assert_right_or_not_converged(bn.Crystal(LINE, P.pixels(heights)), right).converged


def test_pixels_stay_in_range_and_match_their_coefficients():
    lattice, values = bn.Lattice([[1, 0], [2.5, 0.8]]), np.random.default_rng(0).normal(size=(5, 3))
    crystal, G = bn.Crystal(lattice, P.pixels(values)), lattice.reciprocal.ball(9)
    assert_array_equal(crystal.values(grid(lattice, 15)).reshape(15, 15)[::3, ::5], values)
    r = grid(lattice, 225)
    assert set(crystal.values(r)) == set(values.flat)
    numerical = np.exp(-1j * G @ r.T) @ crystal.values(r) / len(r)
    assert_allclose(crystal.potential.coefficients(lattice, G), numerical, atol=1e-3)


def well_on(x, y, profile=lambda r: -30.0 * (r < 0.3)):
    return profile(np.hypot(*np.meshgrid(x - 0.5, y - 0.5, indexing="ij")))


@pytest.mark.parametrize(
    "values",
    [
        well_on(*[np.arange(40) / 40] * 2),
        well_on(*[np.arange(33) / 33] * 2, lambda r: np.exp(-(r**2) / 0.01)),
        np.cos(TAU * (X + 1 / 24)) + np.cos(TAU * (Y + 1 / 24)),
        (X > 0.2) * (X < 0.45) * np.sin(TAU * Y),
    ],
    ids=["disc", "gaussian", "cell centres", "the other axis"],
)
def test_an_array_that_shows_its_grid_is_not_asked_about(values):
    assert_allclose(bn.Crystal(SQUARE, values).mean, values.mean(), atol=1e-12)


def test_a_well_that_may_include_the_far_edge_is_asked_about():
    with pytest.raises(ValueError, match="far edge"):
        bn.Crystal(SQUARE, well_on(*[np.linspace(0, 1, 41)] * 2))
