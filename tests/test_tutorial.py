"""Part I's pieces, against answers that are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import mathieu_a, mathieu_b

from bloch_nb.nn.derivatives import derivatives
from bloch_nb.pinn.loss import cell_grid, hamiltonian, norm_loss
from bloch_nb.tutorial.bloch import exact_states
from bloch_nb.tutorial.plots import main, path_energies
from bloch_nb.tutorial.sampling import CORNERS, TICKS, path_points, sample_k, sample_r
from bloch_nb.tutorial.training import SMALL, build, train


@pytest.fixture(autouse=True)
def own_random_stream():
    with torch.random.fork_rng():
        torch.manual_seed(1)
        yield


@pytest.mark.parametrize("convert", [np.array, list, torch.tensor, lambda V: V[:, None]])
def test_the_reference_gives_mathieus_values(convert):
    V, q = convert(10 * np.cos(2 * np.pi * np.arange(32) / 32)), 10 / np.pi**2
    found = [exact_states(V, 0)[0][0], *exact_states(V, np.pi)[0][:2]]
    assert_allclose(
        found, np.pi**2 / 2 * np.array([mathieu_a(0, q), mathieu_b(1, q), mathieu_a(1, q)])
    )


def test_the_reference_scales_with_the_period():
    V = 10 * np.cos(2 * np.pi * np.arange(32) / 32)
    (E, u), (scaled, same) = exact_states(V, 1.2), exact_states(V / 9, 0.4, period=3)
    assert_allclose(9 * scaled, E)
    assert_allclose(abs(same[0]), abs(u[0]))


def test_the_references_states_solve_the_loss_equation_with_no_symmetry():
    x = np.arange(64) / 64
    V, G = (
        8 * np.sin(2 * np.pi * x) + 5 * np.cos(4 * np.pi * x + 1),
        2 * np.pi * np.fft.fftfreq(64, 1 / 64),
    )
    E, u = (values[1] for values in exact_states(V, 1.3))
    slope, laplacian = (np.fft.ifft(factor * np.fft.fft(u)) for factor in (1j * G, -(G**2)))
    parts = map(torch.tensor, (u, slope[:, None], laplacian, [1.3], V))
    assert_allclose(hamiltonian(*parts), E * u, atol=1e-5)
    assert_allclose(np.mean(abs(u) ** 2), 1)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_derivatives_and_norm_of_a_plane_wave(d):
    a = torch.eye(d).double() + 0.2
    G = 2 * torch.pi * torch.arange(1.0, d + 1).double() @ a.inverse().T
    u, gradient, laplacian = derivatives(lambda r: (1j * (r @ G)).exp(), torch.rand(9, d).double())
    torch.testing.assert_close(gradient, 1j * G * u[:, None])
    torch.testing.assert_close(laplacian, -(G @ G) * u)
    assert_allclose(norm_loss(2 * (cell_grid(a, 12) @ G).cos()), 1)


def test_the_path_is_even_and_passes_its_corners():
    k, distance = path_points(1000)
    for tick, corner in zip(TICKS, CORNERS, strict=True):
        assert_allclose(k[(distance - tick).abs().argmin()], corner, atol=0.01)
    assert_allclose(k.diff(dim=0).norm(dim=1).median(), (2 + 2**0.5) * np.pi / 999, rtol=1e-3)


@pytest.mark.long
def test_the_small_setting_learns_the_bands_from_another_seed():
    wave, energy = build(SMALL)
    train(wave, energy, sample_r(SMALL.n_points), sample_k(SMALL.n_points), SMALL)
    _, learned, exact = path_energies(energy)
    assert (learned - exact).abs().mean() <= 0.3


def test_a_stopped_run_keeps_its_networks_and_losses(capsys):
    def stop(epoch):
        if epoch == 2:
            raise KeyboardInterrupt

    (wave, energy), k = build(SMALL), sample_k(250)
    before = energy(k)
    history = train(wave, energy, sample_r(250), k, replace(SMALL, n_points=250), after_epoch=stop)
    assert len(history) == 2 and not torch.equal(energy(k), before)
    assert "Stopped after 2 epochs" in capsys.readouterr().out


def test_the_script_refuses_no_epochs(capsys):
    with pytest.raises(SystemExit):
        main(["--epochs", "0"])
    assert "at least 1" in capsys.readouterr().err
