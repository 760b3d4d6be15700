"""Run the named benchmarks, or all: `python tools/benchmarks/run.py [NAME...]`."""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    every = sorted(path.stem for path in Path(__file__).parent.glob("bench_*.py"))
    for name in [f"bench_{name}" for name in sys.argv[1:]] or every:
        benchmark = import_module(name)
        print(f"\n## {name.removeprefix('bench_')}: {benchmark.__doc__}", flush=True)
        benchmark.main()
