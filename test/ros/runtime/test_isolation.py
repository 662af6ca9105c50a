import os
import signal
import sys

import psutil
from support.processes import wait_for, wait_until_gone

from epigrad_ros.ros.runtime.isolation import Child, private_domain

STUBBORN = "trap '' INT TERM; sleep 600 & echo started; wait"


def test_domains_held_together_differ_and_discovery_stays_on_localhost(monkeypatch):
    monkeypatch.setenv("ROS_STATIC_PEERS", "localhost")
    monkeypatch.setattr("epigrad_ros.ros.runtime.isolation.DOMAINS", range(5, 10))
    before = dict(os.environ)
    with private_domain() as first, private_domain() as second, private_domain() as third:
        assert len({first, second, third}) == 3
        assert os.environ["ROS_DOMAIN_ID"] == str(third)
        assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
        assert "ROS_STATIC_PEERS" not in os.environ
    assert os.environ == before


def test_a_child_gives_its_output_and_exit_code():
    with Child(["sh", "-c", 'echo "$WORD"; echo error >&2; exit 3'], {"WORD": "a b"}) as child:
        wait_for(lambda: not child.running, "the child")
    assert (child.output, child.stop()) == ("a b\nerror\n", 3)


def test_stopping_kills_a_child_that_ignores_signals_and_all_that_it_started():
    with Child(["sh", "-c", STUBBORN]) as child:
        wait_for(lambda: "started" in child.output, "the child")
        family = psutil.Process(child.process.pid).children(recursive=True)
        assert child.stop(timeout=0.1) == -signal.SIGKILL
    wait_until_gone(family)


def test_children_end_when_their_parent_is_killed():
    code = f"""
from epigrad_ros.ros.runtime.isolation import Child
import time
child = Child(["sh", "-c", {STUBBORN!r}])
while not child.output: time.sleep(0.01)
print(child.output, flush=True)
time.sleep(600)
"""
    with Child([sys.executable, "-c", code]) as parent:
        wait_for(lambda: "started" in parent.output, "the child")
        family = psutil.Process(parent.process.pid).children(recursive=True)
        wait_for(lambda: "sleep" in [process.name() for process in family], "the grandchild")
        parent.stop(signal.SIGKILL)
    wait_until_gone(family)
