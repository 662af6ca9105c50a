"""How long `epigrad demo` takes, from the command to the saved picture, once the kernels are compiled."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.harness import Row
from epigrad_ros import arm, motion


def rows() -> Iterator[Row]:
    arm.compile_kernels()
    motion.compile_kernels()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "epigrad_ros.cli", "demo", "--output", f"{folder}/demo.png"]
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        yield Row("demo", "command", "all three acts", time.perf_counter() - began, "s", target="< 60 s")
