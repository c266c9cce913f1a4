"""A real JupyterLab, in headless Chromium."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = pytest.mark.browser
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    places = {
        f"JUPYTER{name}_DIR": str(folder / name)
        for name in ("_RUNTIME", "_CONFIG", "LAB_WORKSPACES")
    }
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--IdentityProvider.token={token}",
    ]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=os.environ | places
    ) as server:
        try:
            while not (found := list(folder.glob("_RUNTIME/jpserver-*-open.html"))):
                assert server.poll() is None
                time.sleep(0.2)
            url = json.loads(Path(str(found[0]).replace("-open.html", ".json")).read_text())["url"]
            yield folder, url + "doc/tree/{}?token=" + token
        finally:
            server.terminate()


def open_notebook(page, lab, name, cells):
    """Open a new notebook, whose cell 0 has shown that the kernel answers."""
    import nbformat

    code = [nbformat.v4.new_code_cell(cell) for cell in ["print(6 * 7)", *cells]]
    notebook = nbformat.v4.new_notebook(cells=code)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "python3"}
    nbformat.write(notebook, lab[0] / name)
    page.on("dialog", lambda dialog: dialog.accept())
    for _ in range(6):  # a page that loads while its kernel starts can miss the connection
        with suppress(AssertionError, playwright.TimeoutError):
            page.goto(lab[1].format(name))
            idle = page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]")
            expect(idle).to_be_visible(timeout=15_000)
            run_cell(page, 0)
            expect(page.locator(".jp-OutputArea").first).to_contain_text("42", timeout=10_000)
            return
    pytest.fail("JupyterLab did not connect to its kernel.")


def run_cell(page, index):
    page.locator(".jp-Cell .jp-InputArea-editor").nth(index).click()
    page.keyboard.press("Control+Enter")


def test_a_slider_changes_the_explorers_plot(page, lab):
    open_notebook(page, lab, "explore.ipynb", ["import bloch_nb as bn\nbn.explore('honeycomb')"])
    run_cell(page, 1)
    expect(page.locator(".noUi-handle")).to_have_count(4, timeout=180_000)
    picture = page.locator("img.widget-image").last
    before = picture.screenshot()
    source = picture.get_attribute("src")
    track = page.locator(".noUi-base").nth(1)
    track.click(position={"x": track.bounding_box()["width"] - 3, "y": 1})
    expect(picture).not_to_have_attribute("src", source, timeout=30_000)
    assert picture.screenshot() != before


def test_the_stop_button_ends_training_and_keeps_the_model(page, lab):
    cells = [
        "import bloch_nb as bn\nbands = bn.train_pinn(bn.example('cosine'), epochs=10**6, tol=1e-8)",
        "print('kept', bands.stopped, abs(bands.energies([0, 0])[0, 0] + 4.6) < 1)",
    ]
    open_notebook(page, lab, "train.ipynb", cells)
    run_cell(page, 1)
    label, plot = page.locator(".widget-label", has_text="epoch"), page.locator("img.widget-image")
    expect(label).to_contain_text("equation", timeout=90_000)
    expect(plot).to_be_visible(timeout=30_000)
    text, source = label.inner_text(), plot.get_attribute("src")
    expect(label).not_to_have_text(text, timeout=30_000)
    expect(plot).not_to_have_attribute("src", source, timeout=40_000)
    page.locator("[data-command='notebook:interrupt-kernel']").click()
    expect(page.locator(".jp-Cell").nth(1)).to_contain_text("Training was stopped", timeout=40_000)
    run_cell(page, 2)
    expect(page.locator(".jp-Cell").nth(2)).to_contain_text("kept interrupted True", timeout=40_000)
