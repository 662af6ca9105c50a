"""How kernels are cached and run, and what is done to the host program's BLAS."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import threadpoolctl

from epigrad_ros import compiled

SOLVE = """
import sys
import numpy as np
from epigrad_ros import ArmMemory
from epigrad_ros.arm import ToolSphere

joints = np.random.default_rng(0).uniform(-2, 2, (15, 2))
tool = np.exp(1j * joints.cumsum(axis=1)) @ [0.5, 0.4]
arm = ArmMemory(["a", "b"]).learn(joints, np.column_stack([tool.real, tool.imag, 0 * tool.real]))
arm.unlearn(ToolSphere([0, 0, 1], 0.1))
stepped = set()
sys.settrace(lambda frame, *_: stepped.add(frame.f_code.co_name))
tool = np.exp(1j * arm.solve_path([[0.6, 0.3, 0]], start=[0, 1]).joints.cumsum()) @ [0.5, 0.4]
assert abs(tool - (0.6 + 0.3j)) < 1e-4 and {"descend", "improve", "is_move_clear"} <= stepped
"""


def test_without_the_jit_a_debugger_can_step_through_the_solver():
    subprocess.run([sys.executable, "-c", SOLVE], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)


def test_a_cached_kernel_follows_a_constant_that_it_imports(tmp_path):
    package = tmp_path / "epigrad_ros"
    package.mkdir()
    shutil.copy(Path(compiled.__file__), package)
    (package / "__init__.py").touch()
    (package / "sizes.py").write_text("from epigrad_ros.units import UNIT\n\nCELLS = 2 * UNIT\n")
    source = "from epigrad_ros.compiled import kernel\nfrom epigrad_ros.sizes import (\n    CELLS,\n)\n"
    (package / "grid.py").write_text(source + "\n@kernel\ndef cells():\n    return CELLS\n")
    program = "from epigrad_ros.grid import cells; print(cells(), sum(cells.stats.cache_hits.values()))"
    for unit, expected in ((1, "2 0"), (1, "2 1"), (25, "50 0")):
        (package / "units.py").write_text(f"UNIT = {unit}\n")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        run = subprocess.run(
            [sys.executable, "-B", "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert run.stdout.strip() == expected, run.stderr


def test_overlapping_fits_give_blas_its_threads_back():
    def threads():
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

    entered, first_left = threading.Event(), threading.Event()

    def second():
        with compiled.one_thread():
            entered.set()
            first_left.wait()

    with compiled.one_thread():  # loads SciPy's BLAS
        pass
    with threadpoolctl.threadpool_limits(2, "blas"):
        with compiled.one_thread():
            (thread := threading.Thread(target=second)).start()
            entered.wait()
            during = threads()
        first_left.set()
        thread.join()
        assert (during, threads()) == ({1}, {2})
