import os
import sys

import psutil
import pytest
from support.processes import wait_for, wait_until_gone

from epigrad_ros import EpigradError, checks
from epigrad_ros.ros.runtime.isolation import Child
from epigrad_ros.ros.runtime.worker import FitWorker


@pytest.fixture
def worker():
    worker = FitWorker()
    yield worker
    worker.close()


def test_a_job_runs_in_another_process_and_its_error_comes_back(worker):
    assert worker.submit(os.getpid).result() != os.getpid()
    assert worker.submit(print, "not mixed into the replies", flush=True).result() is None
    with pytest.raises(EpigradError, match="speed is -1"):
        worker.submit(checks.positive, "speed", -1).result()


def test_a_job_that_kills_its_worker_fails_and_the_next_one_runs(worker):
    with pytest.raises(EpigradError, match="killed"):
        worker.submit(os._exit, 1).result()
    assert worker.submit(abs, -2).result() == 2


def test_a_busy_worker_ends_when_its_parent_is_killed():
    job = "import os; print(os.getpid(), flush=True)\nwhile True: pass"
    program = f"from epigrad_ros.ros.runtime.worker import FitWorker; FitWorker().submit(exec, {job!r}).result()"
    with Child([sys.executable, "-c", program]) as parent:
        process = psutil.Process(int(wait_for(lambda: parent.output, "the job")))
        parent.process.kill()
        wait_until_gone([process])
