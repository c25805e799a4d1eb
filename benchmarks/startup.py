"""What installing the plugin costs a project that does not use it.

    python benchmarks/startup.py PROJECT KEDRO_WITHOUT KEDRO_WITH

The last two are the `kedro` programs of environments that differ only in this package.
"""

import os
import statistics
import subprocess
import sys
import time

project, *programs = sys.argv[1:]
environment = os.environ | {"DO_NOT_TRACK": "1"}
for command in ("--help", "run"):
    times: dict[str, list[float]] = {program: [] for program in programs}
    for _ in range(7):
        for program in programs:
            start = time.perf_counter()
            subprocess.run(
                [program, command], cwd=project, env=environment, capture_output=True, check=True
            )
            times[program].append(time.perf_counter() - start)
    without, installed = (statistics.median(times[program]) for program in programs)
    print(f"kedro {command}: {installed / without:.3f} times as long ({without:.2f} s without)")
