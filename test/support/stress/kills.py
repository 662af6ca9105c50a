"""`kill -9` in the middle of a save, again and again over one memory file."""

import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from std_srvs.srv import Trigger

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.simulation import SimulatedArm
from support.processes import wait_for
from support.ros.client import alone, family, saved_arm, serving

SAMPLES = 20_000
LATEST_KILL = 0.01  # seconds after a save has begun
FAULTS = ("files that do not open", "saved changes lost", "workers left running", "drafts left at the next start")


def kill_while_saving(kills: int, samples: int = SAMPLES) -> Counter[str]:
    counts, rng = Counter[str](), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, SimulatedArm("panda") as body:
        file = saved_arm(body, Path(folder) / "arm.npz", samples)
        for number in range(kills):
            with alone() as client, serving(client, memory_file=file) as node:
                counts["drafts left at the next start"] += len(os.listdir(folder)) - 1
                client.unlearn(name=f"place {number}", sphere_centre=[2.0, 0.0, 0.0], sphere_radius=0.1)
                if number:
                    client.unlearn(lift=f"place {number - 1}")
                client.call("save")
                _, worker = family(node)
                for _ in range(50):
                    client.service("save").call_async(Trigger.Request())
                wait_for(lambda: len(os.listdir(folder)) > 1, "a save to begin", period=1e-4)
                time.sleep(rng.uniform(0, LATEST_KILL) * (number % 2))
                node.process.kill()
                node.process.wait()
                counts["kills that left a draft"] += len(os.listdir(folder)) - 1
                counts["workers left running"] += not _ends(worker)
            try:
                names = [place.name for place in ArmMemory.load(file).unlearned]
                counts["saved changes lost"] += names != [f"place {number}"]
            except EpigradError:
                counts["files that do not open"] += 1
    return counts


def _ends(worker: psutil.Process) -> bool:
    try:
        return wait_for(lambda: worker.status() == psutil.STATUS_ZOMBIE, "the worker to end", 10)
    except psutil.NoSuchProcess:
        return True
    except TimeoutError:
        return False
