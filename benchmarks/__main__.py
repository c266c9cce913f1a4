"""`python -m benchmarks [PART ...]` measures, and updates the results file of this kind of device."""

import argparse
import json
import platform
from pathlib import Path

import numpy as np
import torch

from benchmarks import accuracy, calls, hard, pinn, rivals

PARTS = {
    "step": pinn.step,
    "tuned": pinn.tuned,
    "cases": accuracy.cases,
    "campaign": accuracy.campaign,
    "general": accuracy.general,
    "hard": hard.hard,
    "rivals": rivals.rivals,
    "curves": rivals.curves,
    "calls": calls.calls,
    "live": calls.live,
}


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    gpu = f"{torch.cuda.get_device_name()}, with " if torch.cuda.is_available() else ""
    return (
        f"{gpu}{torch.get_num_threads()} cores of {names[0] if names else platform.processor()}; "
        f"Python {platform.python_version()}, torch {torch.__version__}, NumPy {np.__version__}"
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
parts = parser.parse_args().parts or list(PARTS)
if unknown := set(parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
file = Path(__file__).with_name("gpu.json" if torch.cuda.is_available() else "cpu.json")
results = json.loads(file.read_text()) if file.exists() else {}
if results.get("hardware") != hardware():  # figures from two machines must not mix
    results = {"hardware": hardware()}
for part in parts:
    rounded = json.loads(json.dumps(PARTS[part]()), parse_float=lambda x: float(f"{float(x):.4g}"))
    results[part] = rounded
    print(part, *(rounded if isinstance(rounded, list) else [rounded]), sep="\n  ", flush=True)
    file.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
