"""Execute notebooks and store their outputs: `python scripts/refresh.py [nbs/library/lattice.ipynb ...]`."""

import base64
import io
import subprocess
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

NOTEBOOKS = Path(__file__).parent.parent / "nbs"
WIDGET = "application/vnd.jupyter.widget-view+json"


def smaller(png: str) -> str:
    """The same picture in 256 colours, which takes about a third of the space."""
    image, out = Image.open(io.BytesIO(base64.b64decode(png))), io.BytesIO()
    image.convert("RGB").quantize(dither=Image.Dither.NONE).save(out, "png", optimize=True)
    return base64.b64encode(out.getvalue()).decode()


def refresh(path: Path) -> None:
    if path.name == "api.ipynb":  # it has no code: it is written from the docstrings
        subprocess.run([sys.executable, Path(__file__).with_name("api.py")], check=True)
        return
    notebook = nbformat.read(path, as_version=4)
    kernel = notebook.metadata.kernelspec
    options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}, **options).execute()
    notebook.metadata = {"kernelspec": kernel}
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.execution_count = None
        cell.outputs = [out for out in cell.outputs if WIDGET not in out.get("data", {})]
        for out in cell.outputs:
            if out.get("name") == "stderr":
                raise RuntimeError(f"{path.name} prints a warning:\n{out.text}")
            if "execution_count" in out:
                out.execution_count = None
            if "image/png" in out.get("data", {}):
                out.data["image/png"] = smaller(out.data["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or sorted(NOTEBOOKS.rglob("[!.]*.ipynb"))):
        start = time.perf_counter()
        refresh(path)
        print(f"{path.name}: {time.perf_counter() - start:.0f} s", flush=True)
