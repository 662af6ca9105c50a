"""Open PyBullet and load robots into it, without the text that its C code prints."""

import contextlib
import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from epigrad_ros.errors import EpigradError
from epigrad_ros.simulation.description import Description

GRAVITY = 9.81


@contextlib.contextmanager
def diverted_output() -> Iterator[IO[bytes]]:
    """Send everything written to standard output and error, by C code too, to a temporary file."""
    flush_c_streams = ctypes.CDLL(None).fflush
    sys.stdout.flush()
    flush_c_streams(None)
    originals = {stream: os.dup(stream) for stream in (1, 2)}
    with tempfile.TemporaryFile() as text:
        try:
            for stream in originals:
                os.dup2(text.fileno(), stream)
            yield text
        finally:
            flush_c_streams(None)
            for stream, original in originals.items():
                os.dup2(original, stream)
                os.close(original)


def connect(gui: bool) -> Any:
    """A PyBullet client with a world of its own."""
    if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise EpigradError("PyBullet's window needs a display, but DISPLAY is not set")
    with diverted_output():
        try:
            import pybullet
            from pybullet_utils.bullet_client import BulletClient
        except ModuleNotFoundError:
            raise EpigradError("the simulator needs PyBullet; install it with: pip install pybullet") from None
    # When PyBullet cannot open its window it ends the process, and what it prints is the only explanation.
    with contextlib.nullcontext() if gui else diverted_output():
        client = BulletClient(pybullet.GUI if gui else pybullet.DIRECT)
    client.setGravity(0, 0, -GRAVITY)
    if gui:
        client.configureDebugVisualizer(client.COV_ENABLE_GUI, 0)
        client.configureDebugVisualizer(client.COV_ENABLE_SHADOWS, 0)
        client.resetDebugVisualizerCamera(1.4, 60, -25, (0.2, 0, 0.4))
    return client


def bundled(urdf: str) -> Path:
    """The path of a robot that ships with PyBullet. An absolute path stays as it is."""
    import pybullet_data

    return Path(pybullet_data.getDataPath(), urdf)


def load(client: Any, robot: Description) -> int:
    """Load a robot with its base fixed at the origin, and return its body's number."""
    with tempfile.TemporaryDirectory() as folder, diverted_output() as output:
        urdf = Path(folder, "robot.urdf")
        urdf.write_text(robot.text, "utf-8")
        with contextlib.suppress(client.error):
            return int(client.loadURDF(str(urdf), useFixedBase=True))
        ctypes.CDLL(None).fflush(None)
        output.seek(0)
        causes = re.findall(r"b3Error\[.*?\]:\s*(.*?)\s*(?=b3\w+|$)", output.read().decode(errors="replace"), re.DOTALL)
    raise EpigradError(f"PyBullet cannot load {robot.source}: {'; '.join(causes)}")


def disconnect(client: Any) -> None:
    """Close a client's world and its window."""
    if client.isConnected():
        with diverted_output():
            client.disconnect()
