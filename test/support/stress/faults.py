"""What goes wrong around the node. Each trial raises if the node does not go on, or does not exit cleanly."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from epigrad_ros import ArmMemory
from epigrad_ros.ros.client import NODE, SIMULATOR
from epigrad_ros.ros.runtime.isolation import Child, node_command, start_node
from epigrad_ros.simulation import SimulatedArm
from support.arms import miss
from support.processes import wait_for
from support.ros import caller as ros_caller
from support.ros.client import Client, alone, check_clean, saved_arm, serving

SPHERE = {"sphere_centre": [2.0, 0.0, 0.0], "sphere_radius": 0.1}  # out of the arm's way
OWN_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]


@contextlib.contextmanager
def _panda() -> Iterator[tuple[SimulatedArm, Path, Client]]:
    with tempfile.TemporaryDirectory() as folder, SimulatedArm("panda") as body, alone() as client:
        yield body, saved_arm(body, Path(folder) / "arm.npz"), client


def check_answer(client: Client, body: SimulatedArm) -> None:
    (position,), (orientation,) = body.poses(body.home[None] + 0.1)
    answer = client.solve(position, orientation, body.home)
    assert answer.success, answer
    assert np.less(miss(body, answer.joints.position, position, orientation), ros_caller.TOLERANCE).all()


def restart_the_simulator(times: int) -> None:
    """The node goes on learning after each restart, and sees no change in the arm."""
    with _panda() as (body, file, client), serving(client, memory_file=file):
        for seed in range(times + 1):
            enough = client.status.samples + 30
            with start_node(SIMULATOR, {"seed": seed}) as simulator:
                client.until(lambda status, enough=enough: status.samples > enough)
                simulator.process.kill()
            check_answer(client, body)
        assert (client.status.changes, client.status.ready) == (0, True), client.status


def lose_clients(times: int) -> None:
    """Clients are killed with calls under way."""
    with _panda() as (body, file, client), serving(client, memory_file=file):
        for seed in range(times):
            with ros_caller.start(0, seed) as caller:
                wait_for(lambda caller=caller: ros_caller.CALLING in caller.output, "the first call")
                time.sleep(0.5 + 0.1 * (seed % 5))
                caller.process.kill()
            check_answer(client, body)


def hold_up_a_client(times: int) -> None:
    """A client stands still with a call under way, while another is answered many times. It loses no answer."""
    with _panda() as (body, file, client), serving(client, memory_file=file) as node, ros_caller.start(25, 0) as caller:
        wait_for(lambda: ros_caller.SOLVING in caller.output, "the first answer")
        for _ in range(times):
            node.process.send_signal(signal.SIGSTOP)
            time.sleep(0.2)  # for the next call to be sent
            caller.process.send_signal(signal.SIGSTOP)
            node.process.send_signal(signal.SIGCONT)
            for _ in range(50):
                check_answer(client, body)
            caller.process.send_signal(signal.SIGCONT)
            time.sleep(0.2)
        assert ros_caller.tally(caller)["lost"] == 0


def may_mount() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        probe = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", folder]
        return bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0


def fill_the_disk(times: int) -> None:
    """The memory file lies on a small file system that only the node has mounted."""
    with _panda() as (body, good, client):
        (disk := good.parent / "disk").mkdir()
        script = 'mount -t tmpfs -o size=16m tmpfs "$1" && cp "$2" "$1" && shift 2 && exec "$@"'
        command = node_command(NODE, {"memory_file": disk / good.name})
        with Child([*OWN_MOUNTS, "sh", "-c", script, "sh", str(disk), str(good), *command]) as node:
            client.meet(node)
            seen = Path(f"/proc/{node.process.pid}/root{disk}")
            for number in range(times):
                before = (seen / good.name).read_bytes()
                with contextlib.suppress(OSError):
                    (seen / "ballast").write_bytes(bytes(17 << 20))
                assert client.unlearn(name=f"place {number}", **SPHERE).accepted
                client.until(lambda status: "No space left" in status.file_problem and not status.saved)
                assert "No space left" in client.call("save").message
                assert (seen / good.name).read_bytes() == before
                check_answer(client, body)
                (seen / "ballast").unlink()
                assert client.call("save").success
                client.until(lambda status: status.saved and not status.file_problem)
                assert len(ArmMemory.load(seen / good.name).unlearned) == number + 1
                assert os.listdir(seen) == [good.name]
            check_clean(node)


def signal_twice(times: int, how: signal.Signals = signal.SIGINT) -> None:
    """The signal comes again and again while the node shuts down, as it may under a launcher."""
    with _panda() as (_, file, client):
        for seed in range(times):
            stored = ArmMemory.load(file).report.samples
            with serving(client, memory_file=file, autosave_period=1e6) as node, start_node(SIMULATOR, {"seed": seed}):
                seen = client.until(lambda status, stored=stored: status.samples > stored).samples
                node.process.send_signal(how)
                while node.running:
                    time.sleep(0.002 * (1 + seed))
                    node.process.send_signal(how)
                assert node.process.returncode == 0, node.output
            assert ArmMemory.load(file).report.samples >= seen
