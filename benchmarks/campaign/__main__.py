"""Judge the solvers on hostile crystals. The exit status is 1 if any result is wrongly converged,
understates its error, or raises an exception."""

import argparse
import sys

from benchmarks.campaign.draw import KINDS, NAMES, kind_of
from benchmarks.campaign.judge import SOLVERS
from benchmarks.campaign.report import counts, run, table

parser = argparse.ArgumentParser(prog="python -m benchmarks.campaign", description=__doc__)
parser.add_argument(
    "crystals",
    nargs="*",
    help=f"kinds, or single crystals such as caged:7; by default all. The kinds: {', '.join(KINDS)}",
)
parser.add_argument("--seed", type=int, default=0, help="each seed draws other crystals")
parser.add_argument("-j", "--processes", type=int, default=1, help="each has one thread")
parser.add_argument("--dims", type=int, nargs="+", choices=(1, 2, 3), default=(1, 2, 3))
parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=SOLVERS)
parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth crystal")
options = parser.parse_args()
if unknown := set(options.crystals) - set(KINDS) - set(NAMES):
    parser.error(f"no such kind or crystal: {', '.join(sorted(unknown))}")
if min(options.processes, options.every) < 1 or options.seed < 0:
    parser.error("--processes and --every must be 1 or more, and --seed 0 or more")

wanted = set(options.crystals or KINDS)
names = [name for name, d in NAMES.items() if {name, kind_of(name)} & wanted and d in options.dims]
results = run(names[:: options.every], options.seed, options.processes, options.solvers)
if not results:
    parser.error("none of those crystals has those dimensions and solvers")
print(f"\n{table(counts(results))}")
sys.exit(any(v.wrong or v.understated or v.raised for _, v in results))
