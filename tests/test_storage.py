import errno
import io
import json
import subprocess
import sys
import time
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
import torch
from cases import KINDS, SQUARE, briefly, each_kind, random_k, small_published, solved
from numpy.testing import assert_allclose, assert_array_equal

import bloch_nb as bn
from bloch_nb.cli import main
from bloch_nb.nn.archive import FORMAT_VERSION, read_archive, write_archive

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize("kind", KINDS)
def test_everything_survives_two_round_trips(kind, tmp_path):
    bands = again = each_kind(kind)
    for name in ("new/folder/first.bands", "second"):
        again.save(tmp_path / name)
        again = bn.load(tmp_path / name)
    assert repr(again) == repr(bands) and (again.tol, again.error) == (bands.tol, bands.error)
    np.testing.assert_equal(again.history, bands.history)
    k = random_k(SQUARE, 4)
    assert_allclose(bn.velocity(again, k), bn.velocity(bands, k), atol=1e-4)
    assert_allclose(again.crystal.values(k), bands.crystal.values(k), atol=1e-8)


@pytest.mark.parametrize("name", ["muffin", "atom", "silicon"])
def test_loaded_plane_waves_give_the_same_energies(name, tmp_path):
    bands = solved(name, bn.plane_waves, 8, 0.01)
    bands.save(tmp_path / "file")
    k = random_k(bands.crystal.lattice, 2)
    assert_allclose(bn.load(tmp_path / "file").energies(k), bands.energies(k), atol=1e-5)


@pytest.mark.parametrize(
    ("version", "kind"),
    [
        (version, kind)
        for version in range(1, FORMAT_VERSION + 1)
        for kind in ["solve", "waves", "pinn"]
        + (["family"] if version > 1 else ["published", "free"])
    ],
)
def test_files_of_every_format_version_open(version, kind):
    expected = json.loads((DATA / f"v{version}-expected.json").read_text())[kind]
    bands = bn.load(DATA / f"v{version}-{kind}.npz", make=bn.dimer_chain)
    bands = bands.quick_bands(depth=51.5) if kind == "family" else bands
    assert_allclose(bands.energies([0.3, 2.0]), expected["energies"], atol=1e-5)
    assert_allclose(abs(bands.wavefunctions(0.3, [0.1, 0.6])), expected["moduli"], atol=1e-5)
    assert bands.error == expected["error"]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_checkpoints_of_every_format_version_resume(version, tmp_path):
    (path := tmp_path / "run").write_bytes((DATA / f"v{version}-checkpoint.npz").read_bytes())
    first = read_archive(path, "checkpoint")["history"]["error"][0]
    bands = bn.solve(bn.example("mathieu"), 2, 1e-7, checkpoint=path)
    assert bands.converged and bands.history["error"][0] == first


def test_a_finished_checkpoint_of_the_first_release_converges_for_an_even_crystal(tmp_path):
    (path := tmp_path / "run").write_bytes((DATA / "v1-even-checkpoint.npz").read_bytes())
    wells = bn.potentials.gaussian_wells([((s, s), -150, 0.1) for s in (0, 1 / 3)])
    crystal = bn.Crystal(bn.Lattice.hexagonal(), wells)
    bands, k = bn.solve(crystal, 4, checkpoint=path), [0.3, 2.0]
    assert bands.converged and len(bands.history["error"]) == 18
    assert_allclose(bands.energies(k), bn.plane_waves(crystal, 4, 1e-5).energies(k), atol=bands.tol)


def test_cut_damaged_and_foreign_files(tmp_path):
    path = tmp_path / "file.npz"
    each_kind("solve").save(path)
    whole = path.read_bytes()
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    writers = [
        lambda x=x: path.write_bytes(x) for x in (b"", b"k,E\n", whole[:100], whole[:-30], flipped)
    ]
    writers += [
        lambda: np.savez(path, x=[1]),
        lambda: np.savez(path, header=np.array([{}], dtype=object)),
        lambda: torch.save({"x": 1}, path),
        lambda: (np.save(tmp_path / "x", [1]), (tmp_path / "x.npy").replace(path)),
    ]
    for write in writers:
        write()
        with pytest.raises(ValueError, match="not a whole bloch_nb file"):
            bn.load(path)


def test_a_newer_file_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bloch_nb.nn.archive.FORMAT_VERSION", FORMAT_VERSION + 1)
        each_kind("solve").save(tmp_path / "file")
    with pytest.raises(ValueError, match="Upgrade"):
        bn.load(tmp_path / "file")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    each_kind("solve").save(path := tmp_path / "file")
    before = path.read_bytes()

    def disk_full(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(OSError):
        each_kind("waves").save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_another_runs_file_is_refused_and_kept(tmp_path):
    bn.solve(bn.example("cosine"), checkpoint=tmp_path / "run").save(tmp_path / "bands")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for ask, message in [
        (lambda: bn.solve(bn.egg_box(10, 10.001), checkpoint=tmp_path / "run"), "another crystal"),
        (lambda: bn.solve(bn.example("cosine"), 4, checkpoint=tmp_path / "run"), "n_bands=8"),
        (lambda: briefly(bn.example("cosine"), checkpoint=tmp_path / "run"), "solver="),
        (lambda: bn.solve(bn.example("cosine"), checkpoint=tmp_path / "bands"), "bn.load"),
        (lambda: bn.load(tmp_path / "run"), "checkpoint="),
    ]:
        with pytest.raises(ValueError, match=message):
            ask()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_raising_the_budget_as_the_warning_says_goes_on_from_the_checkpoint(tmp_path):
    with pytest.warns(bn.ConvergenceWarning, match="max_waves"):
        bn.solve(bn.example("sharp"), 2, max_waves=250, checkpoint=tmp_path / "run")
    assert bn.solve(bn.example("sharp"), 2, max_waves=5000, checkpoint=tmp_path / "run").converged


def test_a_killed_run_resumes_exactly(tmp_path):
    path = tmp_path / "run"
    script = f"import bloch_nb as bn; bn.train_pinn(bn.example('mathieu'), tol=1e-6, checkpoint={str(path)!r})"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as child:
        while child.poll() is None and not (
            path.exists() and read_archive(path, "checkpoint")["epoch"]
        ):
            time.sleep(0.2)
        child.kill()
    epochs = read_archive(path, "checkpoint")["epoch"] + 5
    resumed, straight = (
        briefly(bn.example("mathieu"), epochs=epochs, tol=1e-6, checkpoint=p) for p in (path, None)
    )
    assert epochs > 5
    assert_array_equal(resumed.energies([1, 2]), straight.energies([1, 2]))


def fill_the_disk(monkeypatch, after):
    "Let `after` archives be written, and fail half way through every later one."
    savez, count = np.savez, iter(range(10**6))

    def write(file, **arrays):
        if next(count) < after:
            return savez(file, **arrays)
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", write)


EVERY_EPOCH = {"callbacks": [lambda run: None]}  # a GPU would otherwise queue its epochs


@pytest.mark.parametrize("after", [0, 3, 6], ids=["start", "middle", "end"])
def test_a_failed_checkpoint_warns_once_and_costs_nothing(after, tmp_path, monkeypatch):
    monkeypatch.setattr("bloch_nb.nn.checkpoint.CHECKPOINT_SECONDS", -1)  # after every epoch
    fill_the_disk(monkeypatch, after)
    with pytest.warns(RuntimeWarning, match="No space left.*run") as caught:
        bands = briefly(bn.example("mathieu"), checkpoint=tmp_path / "run", **EVERY_EPOCH)
    assert [Path(warning.filename).name for warning in caught] == ["cases.py"]
    assert_array_equal(bands.energies(1), briefly(bn.example("mathieu")).energies(1))
    epochs = [read_archive(path, "checkpoint")["epoch"] for path in tmp_path.iterdir()]
    assert epochs == ([after - 1] if after else [])


def test_solve_survives_a_locked_checkpoint(tmp_path, monkeypatch):
    def locked(self, target):
        raise PermissionError(errno.EACCES, "The file is in use")

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.warns(RuntimeWarning, match="in use") as caught:
        assert bn.solve(bn.example("mathieu"), 2, checkpoint=tmp_path / "run").converged
    assert len(caught) == 1 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["", "new/", "file/run", "file/deeper/run", "x" * 300], ids=len)
def test_a_checkpoint_that_can_never_be_a_file_is_refused_first(name, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="checkpoint must be the path of a file"):
        briefly(bn.example("mathieu"), checkpoint=f"{tmp_path}/{name}", callbacks=[pytest.fail])


@pytest.mark.parametrize("blocked", ["mathieu.npz", "mathieu-bands.png"])
def test_the_command_prints_its_result_though_a_file_fails(blocked, tmp_path, capsys):
    (tmp_path / blocked).mkdir()
    assert main(["solve", "mathieu", "--bands", "2", "--out", str(tmp_path)]) == 2
    out, err = capsys.readouterr()
    assert "2 bands" in out and "Against plane waves" in out and blocked in err
    assert sum(path.is_file() for path in tmp_path.iterdir()) == 2


def edited(source, target, change, content="bands"):
    record = read_archive(source, content)
    change(record)
    write_archive(target, content, record)
    return target


class Gain(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(()))

    def forward(self, z):
        return self.gain * z


TANH = bn.Split(torch.tanh)
OTHERS = [bn.Split(torch.sin), bn.Split(torch.nn.functional.gelu), Gain()]


@pytest.mark.parametrize("make", [bn.Recipe, small_published])
def test_another_activation_is_refused(make, tmp_path):
    crystal, run, file = bn.example("mathieu"), tmp_path / "run", tmp_path / "bands"
    (bands := briefly(crystal, make(activation=TANH), 2, checkpoint=run)).save(file)
    before = run.read_bytes()
    for other in [*OTHERS, bn.Split(lambda x: torch.tanh(1.001 * x))]:
        with pytest.raises(ValueError, match="another activation"):
            bn.load(file, activation=other)
        with pytest.raises(ValueError, match="another activation"):
            briefly(crystal, make(activation=other), checkpoint=run)
    assert run.read_bytes() == before
    same = bn.Split(lambda x: 2 * torch.sigmoid(2 * x) - 1)
    assert_allclose(bn.load(file, same).wavefunctions(1, 0.2), bands.wavefunctions(1, 0.2), 1e-4)
    assert len(briefly(crystal, make(activation=same), 3, checkpoint=run).history["total"]) == 3


def test_an_activation_for_a_split_swish_file_is_not_ignored(tmp_path):
    each_kind("pinn").save(tmp_path / "new")
    for path in (tmp_path / "new", DATA / "v1-pinn.npz"):
        for other in OTHERS:
            with pytest.raises(ValueError, match="That was split swish"):
                bn.load(path, activation=other)
        same = bn.load(path, activation=bn.Split(lambda x: x * x.sigmoid()))
        assert same.error == bn.load(path).error


@pytest.mark.parametrize("name", ["v1-tanh.npz", "v1-tanh-checkpoint.npz"])
def test_a_file_with_no_fingerprint_is_judged_by_its_losses(name):
    for other in OTHERS:
        with pytest.raises(ValueError, match="another activation"):
            bn.load(DATA / name, activation=other)
    expected = json.loads((DATA / "v1-expected.json").read_text())["tanh"]
    bands = bn.load(DATA / name, activation=TANH)
    assert_allclose(bands.energies([0.3, 2.0]), expected["energies"], atol=1e-5)
    assert len(bands.history["total"]) == 300


def test_a_checkpoint_of_the_one_band_recipe_is_refused_and_kept(tmp_path):
    (path := tmp_path / "run").write_bytes(before := (DATA / "v1-tanh-checkpoint.npz").read_bytes())
    with pytest.raises(ValueError, match="bn.load opens it"):
        briefly(bn.example("mathieu"), bn.Recipe(activation=TANH), checkpoint=path)
    assert path.read_bytes() == before


def test_a_published_run_of_the_first_release_goes_on_as_it_would_have(tmp_path):
    (path := tmp_path / "run").write_bytes((DATA / "v1-published-checkpoint.npz").read_bytes())
    sizes = {"energy_width": 6, "wave_width": 4, "features": 4, "norm_points": 8}
    recipe = bn.Recipe.published(**sizes, n_samples=40, batch_size=20)
    expected = json.loads((DATA / "v1-expected.json").read_text())["published, 6 epochs"]
    bands = briefly(bn.Crystal(bn.Lattice.line()), recipe, 6, checkpoint=path)
    assert_allclose(bands.energies([0.3, 2.0]), expected["energies"], atol=1e-5)


@pytest.mark.parametrize("device", ["cpu:0", " CPU:0", torch.device("cpu", 0)], ids=repr)
def test_the_first_cpu_is_the_cpu(device):
    here, there = (briefly(bn.example("mathieu"), epochs=1, device=d) for d in (device, "cpu"))
    assert_array_equal(here.energies(1), there.energies(1))


def claiming(target, shape):
    "A saved result whose first array claims `shape`, and holds nothing."
    start = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        start, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    with zipfile.ZipFile(DATA / "v1-waves.npz") as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, start.getvalue() if name == "array0.npy" else old.read(name))
    return f"bn.load({str(target)!r})"


REFUSALS = """
import json, resource, sys, time
import bloch_nb as bn
square, cube = bn.example("free"), bn.Crystal(bn.Lattice.cubic())
square.fields.V.survey.spread, cube.fields.V.survey.spread
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for call in json.load(sys.stdin):
    start = time.process_time()
    try:
        answer = repr(eval(call))
    except ValueError as error:
        answer = str(error)
    print(json.dumps([answer, time.process_time() - start]))
"""


def test_absurd_sizes_are_refused_within_a_second(tmp_path):
    names = (tmp_path / str(i) for i in range(99))

    def altered(kind, *keys, **changes):
        def change(record):
            reduce(getitem, keys, record).update(changes)

        return f"bn.load({str(edited(DATA / f'v1-{kind}.npz', next(names), change))!r})"

    def resumed(**changes):
        def change(record):
            record["snapshot"]["notes"].update(changes)

        path = edited(DATA / "v1-checkpoint.npz", next(names), change, "checkpoint")
        return f"bn.solve(bn.example('mathieu'), 2, 1e-7, checkpoint={str(path)!r})"

    needle = "bn.Crystal([[1, 0, 0], [0, 1, 0], [0, 0, 9500]])"
    limits = {
        "MAX_WIDTH": [
            *(f"bn.Recipe({x}=10**9)" for x in ("wave_width", "energy_width", "features")),
            altered("pinn", "solver", "recipe", wave_width=10**9),
            altered("solve", "solver", "network", carriers=np.empty((10**9, 0))),
            resumed(width=10**9),
        ],
        "MAX_DEPTH": [
            "bn.Recipe(wave_depth=10**7)",
            "bn.Recipe.published(energy_depth=1e7)",
            altered("pinn", "solver", "recipe", energy_depth=10**7),
        ],
        "MAX_WEIGHTS": ["bn.Recipe(wave_width=4000, wave_depth=90)"],
        "MAX_SAMPLES": ["bn.Recipe(n_samples=10**10)", "bn.Recipe(batch_size=10**400)"],
        "MAX_SIDE_POINTS": ["bn.Recipe(grid_points=10**6)", "bn.Recipe(norm_points=10**6)"],
        "MAX_STEP_VALUES": [
            "bn.train_pinn(square, bn.Recipe(grid_points=5000))",
            "bn.train_pinn(square, bn.Recipe(batch_size=10**7))",
            "bn.train_pinn(cube, bn.Recipe.published(norm_points=1000))",
        ],
        "MAX_SHIFTS": [
            "bn.Recipe(shifts=10**6)",
            "bn.train_pinn(cube, bn.Recipe.published(shifts=20, norm_points=5))",
        ],
        "MAX_PINN_BANDS": ["bn.Recipe(bands=10**6)"],
        "MAX_TUNED_BANDS": ["bn.train_pinn(square, n_bands=13)"],
        "MAX_FUNCTIONS": ["bn.Recipe(functions=10**6)"],
        "MAX_SHIFT_SEARCH": [
            f"bn.train_pinn({needle})",
            f"bn.train_pinn({needle}, bn.Recipe.published(bands=100, norm_points=5))",
        ],
        "MAX_FILE_WAVES": [
            altered("waves", "solver", cutoff=1e9),
            altered("pinn", "solver", cutoff=1e300),
            resumed(cutoff=1e12),
        ],
        "n_bands must be": [altered("waves", n_bands=10**9)],
        "MAX_FILE_BYTES": [claiming(next(names), shape) for shape in [(10**10,), (10**9,) * 3]],
        "not a whole bloch_nb file": [claiming(next(names), (4 * 10**8,))],
    }
    cases = {call: limit for limit, calls in limits.items() for call in calls}
    child = subprocess.run(
        [sys.executable, "-c", REFUSALS],
        input=json.dumps(list(cases)),
        stdout=subprocess.PIPE,
        text=True,
        timeout=120,
        check=True,
    )
    for (call, limit), line in zip(cases.items(), child.stdout.splitlines(), strict=True):
        answer, seconds = json.loads(line)
        assert limit in answer and seconds < 1, (call, answer, seconds)
