import os
import sys

import psutil
import pytest
from support.processes import wait_for, wait_until_gone

from epigrad_ros import EpigradError, checks
from epigrad_ros.ros.fitter import Fitter
from epigrad_ros.ros.isolation import Child


@pytest.fixture
def fitter():
    fitter = Fitter()
    yield fitter
    fitter.close()


def test_a_job_runs_in_another_process_and_its_error_comes_back(fitter):
    assert fitter.submit(os.getpid).result() != os.getpid()
    assert fitter.submit(print, "not mixed into the replies", flush=True).result() is None
    with pytest.raises(EpigradError, match="speed is -1"):
        fitter.submit(checks.positive, "speed", -1).result()


def test_a_job_that_kills_its_worker_fails_and_the_next_one_runs(fitter):
    with pytest.raises(EpigradError, match="killed"):
        fitter.submit(os._exit, 1).result()
    assert fitter.submit(abs, -2).result() == 2


def test_a_busy_worker_ends_when_its_parent_is_killed():
    job = "import os; print(os.getpid(), flush=True)\nwhile True: pass"
    program = f"from epigrad_ros.ros.fitter import Fitter; Fitter().submit(exec, {job!r}).result()"
    with Child([sys.executable, "-c", program]) as parent:
        worker = psutil.Process(int(wait_for(lambda: parent.output, "the job")))
        parent.process.kill()
        wait_until_gone([worker])
