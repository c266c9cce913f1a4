"""Fail unless bloch_nb/ is what the notebooks export. The checkout is left as it is."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent


def modules(root: Path) -> dict[Path, bytes]:
    return {path.relative_to(root): path.read_bytes() for path in root.glob("bloch_nb/**/*.py")}


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        copy = Path(folder)
        shutil.copy(ROOT / "settings.ini", copy)
        for name in ("nbs", "bloch_nb"):
            shutil.copytree(ROOT / name, copy / name)
        for module in copy.glob("bloch_nb/**/[!_]*.py"):  # so that one with no notebook is noticed
            module.unlink()
        subprocess.run([Path(sys.executable).with_name("nbdev_export")], cwd=copy, check=True)
        stale = {str(path) for path, _ in modules(ROOT).items() ^ modules(copy).items()}
    if stale:
        sys.exit(
            f"Not what the notebooks export: {', '.join(sorted(stale))}. "
            "Run `make export`, and delete any module that no notebook exports."
        )
