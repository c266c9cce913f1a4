"""The shape of the package and of the book. CONTRIBUTING.md gives the conventions in words."""

import ast
import os
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path

import downloads
import pytest
from downloads import NBS, ROOT, code_of, directives, is_visible

import bloch_nb as bn

LAYERS = [
    "inputs",
    "geometry",
    "model",
    "potentials",
    "nn",
    "numerics",
    "pinn",
    "tutorial",
    "basis",
    "physics",
    "io",
    "viz",
    "cli",
    "book",
]
NOTEBOOKS = downloads.notebooks()
CHAPTERS = sorted(NBS.glob("[0-9]*.ipynb"))
PART_ONE = CHAPTERS[:8]
# Its code only lays out stored timings, and needs the checkout.
PAGE_WITH_HIDDEN_CODE = NBS / "reference/benchmarks.ipynb"


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def cells_of(path, kind=None):
    return [cell for cell in downloads.read(path)["cells"] if kind in (None, cell["cell_type"])]


def title_of(path):
    return cells_of(path)[0]["source"].splitlines()[0].removeprefix("# ")


def is_answer(cell):
    return cell["cell_type"] == "code" and cell["source"].startswith("# Answer")


def without_docstrings(code):
    "The lines of `code`, but for its docstrings, which cannot be moved to another cell."
    lines = code.splitlines()
    nodes = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Expr)]
    texts = [node for node in nodes if isinstance(node.value, ast.Constant)]
    skipped = {i for node in texts for i in range(node.lineno - 1, node.end_lineno)}
    return [line for i, line in enumerate(lines) if i not in skipped]


def imported(code):
    "The modules that `code` imports."
    nodes = list(ast.walk(ast.parse(code)))
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {node.module for node in nodes if isinstance(node, ast.ImportFrom)}


# The package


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


def test_networks_and_training_know_no_crystal():
    for name, needs in imports().items():
        if name[1] == "nn":
            assert {need[1] for need in needs} <= {"inputs", "nn"}, name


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


def test_the_namespace_is_curated():
    settings = ConfigParser()
    settings.read(ROOT / "settings.ini")
    assert bn.__version__ == settings["DEFAULT"]["version"]
    assert {name for name in dir(bn) if name[0] != "_"} - set(LAYERS) <= set(bn.__all__)


def test_the_readmes_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S):
        exec(block, names)
    assert names["bands"].converged


# nbdev's own commands


@pytest.fixture
def copy(tmp_path):
    "A copy of the project, for commands that may change it."
    for name in ("nbs", "bloch_nb", "scripts"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("settings.ini", "_quarto.yml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def nbdev(command, folder, *arguments):
    program = Path(sys.executable).with_name(f"nbdev_{command}")
    bare = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    subprocess.run([program, *arguments], cwd=folder, env=bare, check=True)


def test_nbdev_update_changes_nothing(copy):
    nbdev("update", copy)
    names = [path.relative_to(ROOT) for path in NOTEBOOKS]
    assert not [name for name in names if (copy / name).read_text() != (ROOT / name).read_text()]


def test_nbdev_prepare_and_nbdev_docs_leave_the_readme_alone(copy):
    os.utime(copy / "README.md", (0, 0))  # older than any notebook
    nbdev("readme", copy, "--chk_time")  # which is how both call it
    assert (copy / "README.md").read_text() == (ROOT / "README.md").read_text()


def test_nbdev_test_gives_a_notebook_one_thread(copy):
    import nbformat

    code = """
import numpy, threadpoolctl, torch
from bloch_nb.book import QUICK
import scipy.linalg
assert QUICK and torch.get_num_threads() == 1
assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbformat.write(notebook, copy / "nbs/threads.ipynb")
    nbdev("test", copy, "--path", "nbs/threads.ipynb")


# Every page


def test_the_menu_lists_every_page_once_and_the_chapters_in_order():
    listed = [NBS / name for name in re.findall(r"\S+\.ipynb", (ROOT / "_quarto.yml").read_text())]
    assert set(listed) == set(NOTEBOOKS) and len(listed) == len(NOTEBOOKS)
    assert listed[: 1 + len(CHAPTERS)] == [NBS / "index.ipynb", *CHAPTERS]
    assert [int(path.name[:2]) for path in CHAPTERS] == list(range(1, len(CHAPTERS) + 1))
    assert len({path.name for path in NOTEBOOKS}) == len(NOTEBOOKS)  # downloads share a folder


@each(NOTEBOOKS)
def test_a_notebook_is_fit_to_read(path):
    text, code = path.read_text(), cells_of(path, "code")
    assert path.stat().st_size < 600_000
    words = re.sub(r"[\w+/]{200,}", "", text)  # without the pictures
    assert "widget-view" not in words and not re.search(r"/(home|tmp|root|Users|work)/", words)
    assert re.match(r"# \D", cells_of(path)[0]["source"]), "Open with a title that has no number."
    assert not any(cell["source"].startswith("---") for cell in cells_of(path))
    assert not code or any(cell["outputs"] for cell in code)
    for cell in code:
        if path in CHAPTERS:
            assert len(code_of(cell).splitlines()) <= 60, cell["source"]
        one_class = len(ast.parse(code_of(cell)).body) == 1  # which no notebook can split
        assert len(without_docstrings(code_of(cell))) <= (160 if one_class else 120), cell["source"]
        for out in cell["outputs"]:
            assert out["output_type"] != "error" and out.get("name") != "stderr"


@each(NOTEBOOKS)
def test_the_site_shows_all_the_code_that_a_reader_needs(path):
    allowed = {"default_exp", "exports", "hide"}
    for cell in cells_of(path, "code"):
        assert directives(cell) <= allowed | ({"echo:"} if path == PAGE_WITH_HIDDEN_CODE else set())
        assert path != PAGE_WITH_HIDDEN_CODE or not is_visible(cell), cell["source"]
        if "hide" in directives(cell):
            assert re.match(r"# .*\btest", code_of(cell), re.I), "Say that the cell is for tests."
        elif path.stem != "book":  # which defines it
            assert "QUICK" not in cell["source"]


@each(NOTEBOOKS)
def test_every_figure_has_a_caption(path):
    cells = list(filter(is_visible, cells_of(path)))
    if path == PAGE_WITH_HIDDEN_CODE:
        cells = cells_of(path)
    for cell, following in pairwise([*cells, {"source": ""}]):
        shown = [out.get("data", {}) for out in cell.get("outputs", [])]
        figures = [
            d for d in shown if "image/png" in d or "slider" in "".join(d.get("text/html", ""))
        ]
        captioned = following["source"].startswith("**Figure.** ")
        if cell["cell_type"] == "code":
            assert len(figures) == captioned, cell["source"]


@each(NOTEBOOKS)
def test_answers_have_words_and_output_and_nothing_else_is_folded(path):
    cells = list(filter(is_visible, cells_of(path)))
    for cell in cells_of(path):
        folded = cell["metadata"].get("jupyter", {}).get("source_hidden", False)
        assert folded == is_answer(cell) or not is_visible(cell), cell["source"]
        for summary, words in re.findall(
            r"<summary>(.*?)</summary>(.*?)</details>", cell["source"], re.S
        ):
            assert summary == "Answer" and len(words.split()) >= 8, cell["source"]
    for before, cell in pairwise(cells):
        if is_answer(cell):
            assert before["source"].endswith("</details>") and cell["outputs"], cell["source"]
    order = [is_answer(cell) for cell in cells if cell["cell_type"] == "code"]
    assert order == sorted(order), "Answers come after all other visible code."


@each([*NOTEBOOKS, *ROOT.glob("*.md")])
def test_relative_links_resolve(path):
    built = {"bloch_nb.zip", "free_electrons.py"}  # these exist only on the site
    if path.suffix == ".md":
        text = path.read_text()
    else:
        text = "\n".join(cell["source"] for cell in cells_of(path, "markdown"))
    prose = re.sub(r"```.*?```|`[^`]*`|\$\$.*?\$\$|\$[^$\n]*\$", "", text, flags=re.S)
    targets = re.findall(r"\]\(([^):#\s]+)[)#]", prose)
    assert not [t for t in targets if not (path.parent / t).exists() and Path(t).name not in built]


# The chapters


@each(CHAPTERS)
def test_a_chapter_ends_with_exercises_and_a_link_to_the_next(path):
    assert sum(map(is_answer, cells_of(path))) >= 2
    last_line = cells_of(path)[-1]["source"].splitlines()[-1]
    if path == CHAPTERS[-1]:
        assert re.fullmatch(r"Next: .*\]\(reference/.*", last_line)
    else:
        following = CHAPTERS[CHAPTERS.index(path) + 1]
        assert last_line == f"Next: [{title_of(following)}]({following.name})."


def test_part_one_uses_only_what_it_has_built():
    allowed = {"torch", "numpy", "matplotlib", *sys.stdlib_module_names}
    exported = set()
    for path in PART_ONE:
        code = cells_of(path, "code")
        for module in imported("\n".join(code_of(cell) for cell in code if is_visible(cell))):
            assert module in exported or module.split(".")[0] in allowed, (path.name, module)
        for name in re.findall(r"#\| default_exp (\S+)", "\n".join(c["source"] for c in code)):
            exported.add(f"bloch_nb.{name}")
    assert len(exported) >= 6


# free_electrons.py


@pytest.fixture
def script(tmp_path):
    (tmp_path / "free_electrons.py").write_text(downloads.free_electrons())
    return tmp_path / "free_electrons.py"


def test_the_script_is_short_and_clean(script):
    lines = [line.strip() for line in without_docstrings(script.read_text())]
    assert 250 < sum(bool(line) and line[0] != "#" for line in lines) < 350
    assert not re.search(r"\bbn\.|bloch_nb", script.read_text())
    ruff = Path(sys.executable).with_name("ruff")
    for command in (["check"], ["format", "--diff"]):
        subprocess.run([ruff, *command, "--config", ROOT / "pyproject.toml", script], check=True)


def test_the_script_needs_no_package_and_writes_its_figures(script):
    (script.parent / "bloch_nb.py").write_text("raise ImportError")  # it is found first
    command = [sys.executable, script, "--epochs", "2"]
    subprocess.run(command, cwd=script.parent, env=os.environ | {"MPLBACKEND": "Agg"}, check=True)
    figures = list(script.parent.glob("figures/*.png"))
    assert len(figures) >= 3 and all(path.stat().st_size > 5000 for path in figures)
