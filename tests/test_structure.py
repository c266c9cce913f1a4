"""The shape of the package and of the book."""

import ast
import json
import re
import subprocess
import sys
from configparser import ConfigParser
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import bloch_nb as bn

ROOT = Path(__file__).parent.parent
LAYERS = [
    "crystal",
    "potentials",
    "nn",
    "pinn",
    "tutorial",
    "solvers",
    "physics",
    "viz",
    "cli",
    "book",
]
NOTEBOOKS = sorted((ROOT / "nbs").glob("*.ipynb"))
REFERENCE_PAGES = {"conventions", "benchmarks", "api", "matlab", "bibliography"}


def imports():
    graph = {}
    for path in (ROOT / "bloch_nb").rglob("[!_]*.py"):
        name = path.relative_to(ROOT).with_suffix("").parts
        nodes = [n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom)]
        modules = [
            (*name[: len(name) - n.level if n.level else 0], *n.module.split(".")) for n in nodes
        ]
        graph[name] = {module for module in modules if module[0] == "bloch_nb"}
    return graph


def test_imports_go_one_way():
    graph = imports()
    assert len(list(TopologicalSorter(graph).static_order())) > 30  # it raises on a cycle
    for name, needs in graph.items():
        assert all(LAYERS.index(need[1]) <= LAYERS.index(name[1]) for need in needs), name


def test_importing_is_light_and_changes_nothing():
    script = """
import sys, torch, numpy as np, warnings
state = lambda: (torch.get_rng_state().tolist(), torch.get_default_dtype(), torch.get_num_threads(), np.geterr())
before = state()
import bloch_nb
assert state() == before
assert not {"nbdev", "fastcore", "ipywidgets", "matplotlib", "IPython"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_namespace_is_curated_and_documented():
    settings = ConfigParser()
    settings.read(ROOT / "settings.ini")
    assert bn.__version__ == settings["DEFAULT"]["version"]
    assert {name for name in dir(bn) if name[0] != "_"} - set(LAYERS) <= set(bn.__all__)
    page = (ROOT / "nbs/reference/api.ipynb").read_text()
    for name in set(bn.__all__) - {"potentials"}:
        assert getattr(bn, name).__doc__ and f"### `{name}`" in page


@pytest.mark.parametrize("page", ["README.md", "nbs/index.qmd"])
def test_the_opening_examples_run(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S):
        exec(block, names)
    assert names["bands"].converged


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_fit_to_read(path):
    text = path.read_text()
    code = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    assert len(text) < 400_000 and path.name in (ROOT / "_quarto.yml").read_text()
    assert "widget-view" not in text and not re.search(r"/(home|tmp|root|Users)/", text)
    assert not code or any(cell["outputs"] for cell in code)
    for cell in code:
        assert all(
            out["output_type"] != "error" and out.get("name") != "stderr" for out in cell["outputs"]
        )
        if any("image/png" in out.get("data", {}) for out in cell["outputs"]):
            assert "fig-cap" in "".join(cell["source"]) and "fig-alt" in "".join(cell["source"])
    if path.stem[3:] not in REFERENCE_PAGES:
        assert sum('summary: "Answer"' in "".join(cell["source"]) for cell in code) >= 2
