"""Run benchmarks one after the other: python -m bench [NAME...] [--small]"""

import argparse
import subprocess
import sys
from pathlib import Path

# Each of these takes options of its own as well: python -m bench.NAME --help
NAMES = sorted(file.stem for file in Path(__file__).parent.glob("[a-z]*.py") if "--small" in file.read_text())

parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; by default, all")
parser.add_argument("--small", action="store_true", help="to try the benchmarks themselves")
options = parser.parse_args()
failed = []
for name in options.names or NAMES:
    print(f"== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"bench.{name}", *["--small"] * options.small], check=False).returncode:
        failed.append(name)
sys.exit(f"These gave no figures, or not all: {', '.join(failed)}" if failed else 0)
