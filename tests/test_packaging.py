"""Each way to install gives a working library and command, away from the checkout."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import downloads
import pytest

pytestmark = pytest.mark.packaging
ROOT = Path(__file__).resolve().parent.parent


def run(*words, cwd=None):
    env = os.environ | {"MPLBACKEND": "Agg", "PYTHONPATH": ""}
    done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(
        sys.executable, "-m", "build", "--outdir", folder, ROOT
    )  # the wheel is built from the sdist
    downloads.write_archive(folder / "bloch_nb.zip")
    return {
        "zip": folder / "bloch_nb.zip",
        "wheel": next(folder.glob("*.whl")),
        "sdist": next(folder.glob("*.tar.gz")),
        "git": f"git+{ROOT.as_uri()}",
    }


def install_and_use(source, programs, folder):
    run(programs / "python", "-m", "pip", "install", source)
    example = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S))
    checks = """
import importlib.resources, importlib.util
assert bands.converged and "site-packages" in bn.__file__
assert (importlib.resources.files("bloch_nb") / "py.typed").is_file()
assert not importlib.util.find_spec("nbdev") and not importlib.util.find_spec("fastcore")
"""
    run(programs / "python", "-c", example + checks, cwd=folder)
    assert ", converged" in run(programs / "bloch-nb", "solve", "cosine", cwd=folder)
    assert (folder / "figures/cosine-bands.png").exists()


def run_a_downloaded_chapter(programs, folder):
    "Its code imports what the chapters before it exported."
    cells = downloads.for_readers(ROOT / "nbs/05_networks.ipynb")["cells"]
    code = "\n\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
    assert "from bloch_nb" in code and run(programs / "python", "-c", code, cwd=folder)


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_a_new_environment(built, form, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(
        tmp_path / "env/bin/pip",
        "install",
        "--no-compile",
        *shlex.split(os.environ.get("TORCH", "torch")),
    )
    install_and_use(built[form], tmp_path / "env/bin", tmp_path)
    run_a_downloaded_chapter(tmp_path / "env/bin", tmp_path)


def test_the_sites_archive_on_a_newer_python(built, tmp_path):
    packages = ["python=3.13", "pip", "pytorch-cpu"]
    run(
        os.environ.get("CONDA", "micromamba"),
        "create",
        "-y",
        "-p",
        tmp_path / "env",
        "-c",
        "conda-forge",
        *packages,
    )
    install_and_use(built["zip"], tmp_path / "env/bin", tmp_path)
