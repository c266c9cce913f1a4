"""The stop button and the monitor, with real signals but no browser. test_lab.py has the rest."""

import itertools
import math
import re
import signal
import subprocess
import sys
import threading
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import bloch_nb as bn
from bloch_nb.nn import monitor, stopping
from bloch_nb.nn.training import Trainer

pytestmark = [
    pytest.mark.filterwarnings("ignore::bloch_nb.ConvergenceWarning"),
    pytest.mark.usefixtures("narrow_start"),
]

CHAIN, K = bn.dimer_chain(), np.linspace(-3, 3, 7)
SOLVERS = {
    "solve": partial(bn.solve, CHAIN, 2, 1e-7),
    "train_pinn": partial(bn.train_pinn, CHAIN, epochs=3),
    "solve_family": partial(bn.solve_family, bn.dimer_chain, {"depth": (50, 70)}, 2, 1e-6),
}
each_solver = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)


@pytest.fixture(autouse=True)
def as_in_a_terminal():
    "Python's own handler, which a background job lacks; and no press left over for the next test."
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    stopping._pressed_at.clear()


def press(*_):
    signal.raise_signal(signal.SIGINT)


def press_after(epochs):
    return lambda run: press() if run.epoch == epochs else None


def press_in(monkeypatch, module, name):
    "Press stop whenever that function starts."
    module = sys.modules[f"bloch_nb.{module}"]
    work = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: press() or work(*a, **k))


def kept(work):
    "The result of `work`. A KeyboardInterrupt that got out would otherwise end pytest itself."
    try:
        return work()
    except KeyboardInterrupt:
        pytest.fail("The model was lost.")


def bands_of(result):
    return result.quick_bands(depth=60) if isinstance(result, bn.Family) else result


def assert_honest(result):
    bands = bands_of(result)
    exact = bn.plane_waves(CHAIN, bands.n_bands, 1e-9).energies(K)
    assert abs(bands.energies(K) - exact).max() < result.error / 0.9
    assert np.isfinite(bands.wavefunctions(K, [0.2])).all()
    assert result.converged or result.stopped or bands.kind == "the PINN"


# One call


@each_solver
def test_one_press_returns_the_model_with_its_error(solver):
    result, short = kept(lambda: solver(callbacks=[press_after(1)])), solver(epochs=1)
    assert result.stopped == "interrupted" and result.error == short.error < math.inf
    assert_array_equal(bands_of(result).energies(K), bands_of(short).energies(K))


@pytest.mark.parametrize(
    ("name", "module", "function"),
    [
        ("solve", "numerics.estimate", "estimate"),
        ("train_pinn", "pinn.assess", "estimate"),
        ("solve_family", "basis.members", "shrink"),
        ("solve_family", "basis.members", "assess_at"),
    ],
)
def test_a_second_press_skips_the_estimate(name, module, function, monkeypatch, tmp_path):
    press_in(monkeypatch, module, function)
    with pytest.warns(bn.ConvergenceWarning, match="is inf.*stopped"):
        result = kept(lambda: SOLVERS[name](callbacks=[press_after(1)]))
    assert result.error == math.inf and result.stopped and not result.converged
    bands_of(result).save(tmp_path / "file")
    again = bn.load(tmp_path / "file")
    assert again.error == math.inf and again.stopped == "interrupted"
    rounding = 1e-6 * torch.cuda.is_available()  # a loaded network runs on the CPU
    assert_allclose(again.energies(K), bands_of(result).energies(K), rtol=0, atol=rounding)


def test_a_second_press_skips_the_compression_and_keeps_the_error(monkeypatch):
    press_in(monkeypatch, "basis.solve", "compress")
    bands = kept(lambda: SOLVERS["solve"](callbacks=[press_after(1)]))
    assert bands.stopped and bands.error < math.inf
    assert_honest(bands)


def test_a_first_press_lets_the_compression_finish(monkeypatch):
    whole = SOLVERS["solve"]()
    press_in(monkeypatch, "basis.solve", "compress")
    bands = kept(SOLVERS["solve"])
    assert (bands.size, bands.error, bands.stopped) == (whole.size, whole.error, None)


def pressing_at_call(solver, chosen, **options):
    "Press stop as the package's `chosen`th function call starts, counted from that of the loop."
    package, calls = str(Path(bn.__file__).parent), []

    def count(frame, event, _):
        code = frame.f_code
        if event != "call" or not code.co_filename.startswith(package):
            return
        if calls or code is Trainer.train.__code__:
            calls.append(code.co_name)
            if len(calls) == chosen:
                press()

    stopping._pressed_at.clear()
    sys.setprofile(count)
    try:
        return kept(lambda: solver(**options)), calls
    finally:
        sys.setprofile(None)


may_land_in_a_closing_generator = pytest.mark.filterwarnings(
    "ignore:Exception ignored.*generator:pytest.PytestUnraisableExceptionWarning"
)


@may_land_in_a_closing_generator
def test_a_press_that_python_cannot_raise_still_stops_the_run():
    def closing():
        try:
            yield
        finally:
            press()

    bands = kept(lambda: SOLVERS["solve"](callbacks=[lambda run: next(closing())]))
    assert bands.stopped == "interrupted"


@may_land_in_a_closing_generator
@each_solver
@pytest.mark.parametrize("callbacks", [[], [press_after(1)]], ids=["first", "second"])
def test_a_press_may_land_anywhere(solver, callbacks):
    calls = pressing_at_call(solver, 0, callbacks=callbacks)[1]
    # The first and last call of each function, of which a fixed sample is tried; and the ends.
    firsts = {name: n for n, name in reversed(list(enumerate(calls, 1)))}
    lasts = {name: n for n, name in enumerate(calls, 1)}
    places = sorted({*firsts.values(), *lasts.values()})
    for chosen in {*places[:: len(places) // 6], *places[-4:]}:
        assert_honest(pressing_at_call(solver, chosen, callbacks=callbacks)[0])


def test_a_press_while_the_grid_is_being_rebuilt(monkeypatch):
    module, rebuilds = sys.modules["bloch_nb.basis.task"], itertools.count()
    decide, inputs = module.decide, module.network_inputs

    def ask_for_a_finer_grid(plan, seen, limits):
        after = decide(plan, seen, limits)
        return replace(after, cutoff=1.5 * after.cutoff) if seen.epoch == 1 else after

    def press_at_the_second(*arguments):
        return press() if next(rebuilds) == 1 else inputs(*arguments)

    monkeypatch.setattr(module, "decide", ask_for_a_finer_grid)
    monkeypatch.setattr(module, "network_inputs", press_at_the_second)
    bands = kept(SOLVERS["solve"])
    assert bands.stopped
    assert_array_equal(
        bands.energies(K), SOLVERS["solve"](epochs=len(bands.history.get("error", []))).energies(K)
    )


def test_a_press_during_residual_steps_keeps_a_basis_and_its_error(monkeypatch):
    def moving(position):
        wells = bn.potentials.gaussian_wells([(0, -100, 0.05), (position, -100, 0.02)])
        return bn.Crystal(bn.Lattice.line(), wells)

    press_in(monkeypatch, "basis.finish", "improved")
    family = kept(lambda: bn.solve_family(moving, {"position": (0.1, 0.9)}, 2))
    assert family.stopped and family.tol < family.error < math.inf

    kinked = bn.example("superlattice")  # which the network cannot learn
    bands = kept(lambda: bn.solve(kinked, 1, tol=0.02))
    exact = bn.plane_waves(kinked, 1, tol=0.005).energies(K)
    assert bands.stopped and bands.tol < 0.9 * abs(bands.energies(K) - exact).max() < bands.error


def test_two_presses_in_the_last_estimate_keep_the_residual_steps(monkeypatch):
    finish, done = Trainer.finish, []

    def pressing(self, doing, work, presses=2):
        is_last = doing.startswith("estimating") and "adding residual steps" in done
        done.append(doing)
        return finish(self, doing, (lambda: press() or press()) if is_last else work, presses)

    monkeypatch.setattr(Trainer, "finish", pressing)
    bands = kept(lambda: bn.solve(bn.example("muffin"), 2))
    assert bands.stopped and "residual steps" in bands.kind
    assert_allclose(bands.energies([0, 0])[0], [-41.8553, -14.9132], atol=2e-3)


def test_a_checkpoint_is_written_after_a_press(tmp_path):
    solver = partial(SOLVERS["train_pinn"], checkpoint=tmp_path / "run")
    assert kept(lambda: solver(callbacks=[press_after(2)])).stopped
    epochs = []
    resumed = solver(callbacks=[lambda run: epochs.append(run.epoch)])
    assert epochs == [3]
    assert_array_equal(resumed.energies(K), SOLVERS["train_pinn"]().energies(K))


def test_another_handler_is_kept_and_a_thread_needs_none():
    heard, results = [], []
    signal.signal(signal.SIGINT, own := lambda *_: heard.append(1))
    assert SOLVERS["solve"](callbacks=[press_after(1)]).converged and heard
    assert signal.signal(signal.SIGINT, signal.default_int_handler) is own
    (thread := threading.Thread(target=lambda: results.append(SOLVERS["solve"]()))).start()
    thread.join()
    assert results[0].converged


# Loops


@each_solver
def test_one_press_ends_a_loop_and_a_later_line_runs(solver):
    results = []
    with pytest.raises(KeyboardInterrupt, match="solve before"):
        for number in range(20):
            results.append(solver(callbacks=[press_after(1)] * (number == 1)))
    assert [result.stopped for result in results] == [None, "interrupted"]
    assert not kept(solver).stopped


def test_a_press_after_the_last_epoch_ends_a_loop_too(monkeypatch):
    press_in(monkeypatch, "basis.solve", "compress")
    results = []
    with pytest.raises(KeyboardInterrupt):
        for _ in range(20):
            results.append(SOLVERS["solve"]())
    assert [bands.converged for bands in results] == [True]


def test_in_a_notebook_a_press_ends_its_own_cell_only(monkeypatch):
    for cell, callbacks in [("first", [press_after(1)]), ("second", [])]:
        monkeypatch.setattr(stopping, "current_cell", lambda cell=cell: cell)
        bands = kept(partial(SOLVERS["solve"], callbacks=callbacks))
    assert bands.converged
    monkeypatch.setattr(stopping, "current_cell", lambda: "first")
    with pytest.raises(KeyboardInterrupt):
        SOLVERS["train_pinn"]()


def test_a_line_that_is_typed_again_at_the_prompt_runs():
    names = {"solve": SOLVERS["solve"]}
    for names["callbacks"] in ([press_after(1)], []):
        kept(lambda: exec(compile("b = solve(callbacks=callbacks)", "<stdin>", "single"), names))
    assert names["b"].converged


SCRIPT = """
import signal
import bloch_nb as bn

signal.signal(signal.SIGINT, signal.default_int_handler)
ready = lambda run: print("ready", flush=True) if run.epoch == 2 else None
results = []
try:
    for depth in range(20, 40):
        results.append(bn.train_pinn(bn.dimer_chain(depth), "tuned", 10**6, 1e-8, callbacks=[ready]))
except KeyboardInterrupt:
    print([bands.stopped for bands in results], f"{results[0].error:.1e}")
"""


def test_ctrl_c_in_a_script():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], **pipes) as script:
        try:
            assert script.stdout.readline() == "ready\n"
            script.send_signal(signal.SIGINT)
            out, err = script.communicate(timeout=120)
        finally:
            script.kill()
    stopped, error = out.split()
    assert stopped == "['interrupted']" and "stopping" in err
    assert re.search(rf"Stopped after \d+ epochs \(.*\): error {re.escape(error)}, tol", err)


# The monitor


@pytest.fixture
def eager(monkeypatch):
    "A monitor that shows every epoch."
    monkeypatch.setattr(monitor, "QUIET_SECONDS", 0)
    monkeypatch.setattr(monitor, "UPDATE_SECONDS", 0)


@pytest.fixture
def outputs(monkeypatch):
    "As in one cell of a notebook: for each of its outputs, all that was ever written there."
    outputs = []

    def display(forms, **_):
        outputs.append(written := [forms])
        return SimpleNamespace(update=lambda forms, **_: written.append(forms))

    monkeypatch.setattr(monitor, "current_cell", lambda: "a cell")
    monkeypatch.setattr(monitor.CellOutput, "latest", None)
    monkeypatch.setattr("IPython.display.display", display)
    return outputs


NAN = bn.Recipe(extra_losses={"nan": lambda batch: batch.norm.mean() * math.nan})
ENDINGS = [
    ("Converged", SOLVERS["solve"]),
    ("Converged", SOLVERS["solve_family"]),
    ("Converged", partial(SOLVERS["train_pinn"], tol=1e3)),
    ("Out of epochs", SOLVERS["train_pinn"]),
    ("Out of epochs", partial(SOLVERS["solve"], epochs=0)),
    ("Out of epochs", partial(SOLVERS["solve_family"], epochs=0)),
    ("Stopped", partial(SOLVERS["solve"], callbacks=[press_after(1)])),
    ("Stopped by a callback", partial(SOLVERS["solve"], callbacks=[lambda run: True])),
    ("Stopped by a NaN loss", partial(SOLVERS["train_pinn"], NAN)),
    ("Limited by max_waves", partial(bn.solve, bn.example("sharp"), 1, max_waves=300)),
]


@pytest.mark.parametrize(("outcome", "solver"), ENDINGS, ids=[name for name, _ in ENDINGS])
def test_the_summary_says_what_ended_the_run_and_the_results_error(outcome, solver, eager, outputs):
    with warnings.catch_warnings(action="ignore"):
        result = kept(solver)
    ((*live, last),) = outputs
    assert list(last) == ["text/plain"] and last["text/plain"].startswith(f"{outcome} after ")
    assert last["text/plain"].endswith(f": error {result.error:.1e}, tol {result.tol:.1e}.")
    assert not [forms for forms in live if re.search(r"error \d", forms["text/html"])]
    assert any("stopping" in forms["text/plain"] for forms in live) == (outcome == "Stopped")


def test_an_unknown_error_and_a_failure_are_summed_up_too(eager, outputs, monkeypatch):
    with pytest.raises(ZeroDivisionError):
        SOLVERS["solve"](callbacks=[lambda run: 1 / 0])
    press_in(monkeypatch, "pinn.assess", "estimate")
    kept(lambda: SOLVERS["train_pinn"](callbacks=[press_after(1)]))
    failed, stopped = outputs[0][-1]["text/plain"].splitlines()
    assert failed.startswith("Failed after 1 epoch (") and "error unknown" in stopped


def test_a_first_press_during_the_estimate_is_acknowledged(outputs, monkeypatch):
    press_in(monkeypatch, "pinn.assess", "assess")
    assert kept(SOLVERS["train_pinn"]).error < math.inf
    assert outputs[0][-2]["text/plain"].startswith("stopping: estimating")


def test_the_terminal_gets_the_same_summary(eager, capsys):
    bands = SOLVERS["solve"](device="cpu")  # a GPU shows only every twentieth epoch
    out, err = capsys.readouterr()
    assert not out and " left: left to learn " in err
    summary = rf"Converged after \d+ epochs \(\d+ s\): error {bands.error:.1e}, tol 1.0e-07."
    assert re.fullmatch(summary, err.splitlines()[-1])


def test_twenty_solves_leave_four_lines(eager, outputs):
    for number in range(20):
        SOLVERS["solve"](epochs=0 if number == 5 else 300)
    (written,) = outputs
    lines = written[-1]["text/plain"].splitlines()
    assert lines[0] == "Earlier runs: 16 converged, 1 out of epochs." and len(lines) == 4


@each_solver
def test_without_progress_nothing_is_shown(solver, eager, outputs, capsys):
    kept(lambda: solver(progress=False, callbacks=[press_after(1)]))
    assert not outputs and capsys.readouterr() == ("", "")


@pytest.fixture
def clock(monkeypatch):
    "The monitor's time, which moves only when a test moves it."
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_a_quick_run_shows_nothing(clock, outputs):
    assert SOLVERS["solve"]().converged and not outputs


def test_the_time_left_counts_only_this_calls_epochs(clock, outputs):
    watch = monitor.Monitor(True)
    watch.begin(100, 1000)  # as after a checkpoint
    clock.now = 2.0
    watch.advance(200, {"total": [0.5]})
    assert outputs[0][-1]["text/plain"] == "epoch 200 of 1000, up to 16 s left: total 0.5"
    assert [monitor.duration(t) for t in (0.2, 600, 9000)] == ["1 s", "10 min", "2.5 h"]


@pytest.mark.parametrize("drawing", [0.05, 1.0])
def test_the_monitor_keeps_to_its_share_on_any_machine(drawing, clock, outputs, monkeypatch):
    def slow_drawing(history, ax):
        clock.now += drawing
        return ax

    monkeypatch.setattr(monitor, "draw_losses", slow_drawing)
    watch, epochs, epoch_seconds = monitor.Monitor(True), 2000, drawing / 10
    watch.begin(0, epochs)
    for epoch in range(1, epochs + 1):
        clock.now += epoch_seconds
        watch.advance(epoch, {"total": [1.0]})
    assert 0.01 < 1 - epochs * epoch_seconds / clock.now < 0.04
    assert "<img" in outputs[0][-1]["text/html"] and len(outputs[0]) <= 2 * clock.now


def test_the_history_of_solve_is_not_drawn_as_its_error():
    bands = SOLVERS["solve"]()
    assert list(bands.history) == ["error"]
    assert [line.get_label() for line in bn.plot_history(bands).lines] == ["left to learn"]
