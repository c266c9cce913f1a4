import copy
import random
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
import torch
from cases import (
    HEXAGONAL,
    SQUARE,
    briefly,
    random_k,
    small_published,
    solved,
)
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

import bloch_nb as bn
from bloch_nb.nn import layers, training
from bloch_nb.nn.derivatives import derivatives
from bloch_nb.nn.forward import forward_derivatives
from bloch_nb.nn.networks import WaveNetwork
from bloch_nb.nn.seeding import seeded
from bloch_nb.numerics.bands import solver_of
from bloch_nb.pinn.assess import assess
from bloch_nb.pinn.loss import loss_terms
from bloch_nb.pinn.losses import all_losses
from bloch_nb.pinn.points import all_points
from bloch_nb.pinn.task import PINNTask
from bloch_nb.tutorial.training import PUBLISHED, build

CPU, NARROW = torch.device("cpu"), bn.Recipe(energy_width=8)


def first_batch(task):
    return task.evaluate(*all_points(task.crystal, task.recipe, 0, 0)[0])


@pytest.mark.parametrize("lattice", [bn.Lattice.line(2), HEXAGONAL, bn.Lattice.fcc()])
@pytest.mark.parametrize("periodic_k", [True, False])
def test_forward_derivatives_equal_nested_ones(lattice, periodic_k):
    with seeded(0):
        wave = WaveNetwork(torch.tensor(lattice.vectors), 8, 1.0, 6, 2, periodic_k=periodic_k)
        wave = wave.double()
        r, k = torch.randn(2, 20, lattice.dim).double()
        for p in wave.parameters():
            p.data += 0.1 * torch.randn_like(p)
    results = []
    for jet in (forward_derivatives(wave, r, k), derivatives(lambda r: wave(r, k), r)):
        loss = sum(part.abs().square().mean() for part in jet)
        results.append((jet, torch.autograd.grad(loss, list(wave.parameters()))))
    torch.testing.assert_close(*results)


def test_a_published_step_has_the_loss_and_gradients_of_the_plain_version():
    task = PINNTask(bn.example("free"), bn.Recipe.published(dtype=torch.float64), 0, CPU)
    batch = first_batch(task)
    wave, energy = (net.double() for net in build(PUBLISHED))
    wave.load_state_dict(task.model.wave.state_dict())
    energy.layers.load_state_dict(task.model.energy.layers.state_dict())
    objective, loss = all_losses(batch, task.model, task.recipe)
    gradients = torch.autograd.grad(objective, task.optimiser.parameters)
    equation, norm = loss_terms(wave, energy, batch.r[:, 0], batch.k[:, 0], PUBLISHED.norm_points)
    expected = equation + PUBLISHED.norm_weight * norm
    expected.backward()
    torch.testing.assert_close(loss["total"], expected, rtol=1e-6, atol=0)
    for ours, p in zip(gradients, [*energy.parameters(), *wave.parameters()], strict=True):
        assert (ours - p.grad).norm() < 1e-5 * p.grad.norm()


def test_part_one_and_the_library_agree_on_the_published_setting():
    recipe = bn.Recipe.published()
    assert (recipe.n_samples, recipe.batch_size) == (PUBLISHED.n_points, PUBLISHED.batch_size)
    assert recipe.learning_rate == PUBLISHED.first_rate == PUBLISHED.last_rate
    assert recipe.epochs == PUBLISHED.epochs
    assert build(PUBLISHED)[0].body.B.std() == pytest.approx(recipe.fourier_scale, rel=0.1)


@pytest.mark.parametrize("edit", ["activation", "layer"])
def test_an_edited_chapter_is_what_the_library_trains(edit, monkeypatch):
    recipe = bn.Recipe()
    if edit == "activation":
        monkeypatch.setattr(layers, "split_swish", bn.Split(torch.tanh))
        recipe = bn.Recipe(activation=layers.split_swish)
    else:
        forward = layers.ComplexLinear.forward
        monkeypatch.setattr(layers.ComplexLinear, "forward", lambda self, z: 2 * forward(self, z))
    task = PINNTask(bn.example("cosine"), recipe, 0, CPU)
    with torch.no_grad():  # the values then come with the derivatives
        batch = first_batch(task)
        torch.testing.assert_close(batch.u, task.model.wave(batch.r, batch.k.expand_as(batch.r)))


def test_the_published_points():
    task = PINNTask(bn.example("free"), bn.Recipe.published(), 0, CPU)
    k = all_points(task.crystal, replace(task.recipe, shuffle=False), 0, 0)[0][1] / (2 * np.pi)
    shifts = np.round(k - 0.25)
    x, y = (k - shifts).T
    assert len(k) == 5000 and set(shifts.ravel()) == {-1, 0, 1}
    assert (y > -1e-6).all() and (y < x + 1e-6).all() and (x < 0.5 + 1e-6).all()
    on_path = np.min(np.abs([y, x - 0.5, x - y]), axis=0) < 1e-6
    assert on_path[:1500].all() and on_path[1500:].mean() < 0.01
    assert task.model.n_bands == 6 and task.model.wave.body.B.shape == (128, 8)


def test_an_exact_state_of_the_wrong_band_is_caught():
    pinn = solver_of(briefly(bn.example("cosine"), small_published(extended=False), epochs=0))
    exact = solver_of(solved("cosine", bn.plane_waves))
    pinn.use_cutoff(exact.radius)
    pinn.states = lambda k: tuple(x[:, 1:2] for x in exact.states(k))
    assert assess(pinn, tol=0.05).error > 10


def test_published_never_converges_on_a_potential():
    with pytest.warns(bn.ConvergenceWarning, match="constant V"):
        bands = bn.train_pinn(bn.example("cosine"), small_published(), epochs=2, tol=1e6)
    assert not bands.converged


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, z):
        return z * ((z * z.conj()).real + self.bias).sigmoid()


def test_a_learnable_activation_and_an_extra_loss(tmp_path):
    gate = Gate()
    pin = {"pin": lambda batch: 1e4 * (batch.rayleigh[:, 0] - 30).square().mean()}
    bands = briefly(
        bn.example("mathieu"), bn.Recipe(activation=gate, extra_losses=pin), 60, n_bands=1
    )
    k = np.linspace(-3, 3, 5)
    assert gate.bias == 0 and bands.model.wave.body.activation.bias != 0
    assert bands.history["pin"][-5:].mean() < bands.history["pin"][:5].mean() / 10
    assert set(bands.history) == {"total", "equation", "norm", "pin"}
    bands.save(tmp_path / "own")
    with pytest.raises(ValueError, match="activation="):
        bn.load(tmp_path / "own")
    again = bn.load(tmp_path / "own", activation=Gate())
    assert_allclose(again.wavefunctions(k, k), bands.wavefunctions(k, k), atol=1e-4)


@pytest.mark.parametrize("queue", [1, training.GPU_QUEUE])
def test_a_nan_loss_keeps_the_last_good_weights(queue, monkeypatch):
    monkeypatch.setattr(training, "CPU_QUEUE", queue)
    calls = []

    def poison(batch):
        calls.append(1)
        return batch.norm.mean() * (np.nan if len(calls) > 6 else 0)

    with pytest.warns(RuntimeWarning, match="NaN"):
        bands = briefly(bn.example("cosine"), replace(NARROW, extra_losses={"poison": poison}), 50)
    k = random_k(SQUARE, 3)
    assert "NaN" in bands.stopped
    assert_allclose(
        bands.energies(k), briefly(bn.example("cosine"), epochs=5).energies(k), atol=1e-5
    )


@pytest.mark.parametrize("solver", [bn.train_pinn, bn.solve])
@pytest.mark.parametrize("interrupt", [True, False])
def test_stopping_returns_the_model_so_far(solver, interrupt, narrow_start):
    crystal = bn.example("honeycomb") if solver is bn.solve else bn.dimer_chain()

    def stop(run):
        if run.epoch == 3 and interrupt:
            raise KeyboardInterrupt
        return run.epoch == 3

    with pytest.warns(bn.ConvergenceWarning):
        stopped = solver(crystal, callbacks=[stop])
        short = solver(crystal, epochs=3)
    assert stopped.stopped and not short.stopped and not stopped.converged
    assert_array_equal(stopped.energies([1, 2]), short.energies([1, 2]))


def test_an_interrupt_in_the_middle_of_a_step_is_undone(monkeypatch):
    from bloch_nb.nn.optimiser import Adam

    expected, mean = briefly(bn.example("cosine"), epochs=3).energies([1, 2]), Adam._mean

    def interrupted(self, name, *args):
        if self.steps == 4 and name == "v5":
            raise KeyboardInterrupt
        return mean(self, name, *args)

    monkeypatch.setattr(Adam, "_mean", interrupted)
    assert_array_equal(briefly(bn.example("cosine"), epochs=9).energies([1, 2]), expected)


@pytest.fixture
def two_threads():
    "`make test` gives each worker one thread, with which queries are never shared out."
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_a_query_shared_between_threads_gives_the_same_energies(two_threads):
    bands, k = solved("cosine"), random_k(SQUARE, 300)
    assert_allclose(bands.energies(k), [bands.energies(q)[0] for q in k], atol=1e-9)


def test_nothing_global_changes(tmp_path, two_threads):
    def state():
        return copy.deepcopy([
            torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate(),  # noqa: NPY002
            torch.get_default_dtype(), torch.get_num_threads(), torch.is_grad_enabled(),
            np.geterr(), dict(mpl.rcParams),
        ])  # fmt: skip

    before = state()
    for bands in (briefly(bn.example("mathieu")), bn.solve(bn.example("cosine"))):
        bn.plot_bands(bands)
        bands.save(tmp_path / "file")
        bn.load(tmp_path / "file")
    assert state() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"potential": bn.potentials.matrix([[1, 0], [0, -1]])}, "2 components"),
        ({"vector_potential": [0.5, 0]}, "has a vector potential"),
        ({"mass": np.diag([1, 1.001])}, "depends on the direction"),
        ({"mass": bn.potentials.muffin_tin(0.2, 1) + 1}, "varies in space"),
    ],
)
def test_a_hamiltonian_that_the_published_loss_lacks_is_refused(options, cause):
    with pytest.raises(ValueError, match=f"{cause}.*tuned"):
        bn.train_pinn(bn.Crystal(SQUARE, **options), "published")


def test_a_tensor_mass_with_no_direction_is_a_plain_one():
    plain, tensor = (briefly(bn.Crystal(SQUARE, mass=m), epochs=2) for m in (2, 2 * np.eye(2)))
    assert_allclose(tensor.energies([1, 2]), plain.energies([1, 2]))


@pytest.mark.parametrize("crystal", [bn.example("mathieu"), bn.Crystal(bn.Lattice.fcc())])
def test_other_dimensions_train(crystal):
    loss = briefly(crystal, NARROW, 40, n_bands=1).history["total"]
    assert loss[-1] < loss[0] / 5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bn.Recipe(wave_width=0), "wave_width"),
        (lambda: bn.Recipe(learning_rate=-1), "learning_rate"),
        (lambda: bn.Recipe(optimiser="sgd"), "adam"),
        (lambda: bn.Recipe(path_fraction=2), "path_fraction"),
        (lambda: bn.Recipe(activation=nn.functional.gelu), "bn.Split"),
        (lambda: bn.Recipe(extra_losses=[len]), "extra_losses"),
        (
            lambda: briefly(bn.example("free"), bn.Recipe(extra_losses={"x": lambda b: b.u})),
            "one real number",
        ),
        (lambda: bn.train_pinn(bn.example("free"), "best"), "published"),
        (lambda: bn.train_pinn(bn.example("free"), epochs=-1), "epochs"),
        (lambda: bn.train_pinn(bn.example("free"), device="tpu"), "cpu"),
        (lambda: bn.train_pinn(bn.example("free"), callbacks=[3]), "callbacks"),
        (lambda: bn.train_pinn(SQUARE), "Crystal"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()
