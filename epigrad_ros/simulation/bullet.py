"""Open PyBullet and load robots into it, without the text that its C code prints."""

import contextlib
import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from epigrad_ros.errors import EpigradError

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
    """A PyBullet client with a world of its own, which finds the robots that ship with PyBullet."""
    if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise EpigradError("PyBullet's window needs a display, but DISPLAY is not set")
    with diverted_output():
        try:
            import pybullet
            import pybullet_data
            from pybullet_utils.bullet_client import BulletClient
        except ModuleNotFoundError:
            raise EpigradError("the simulator needs PyBullet; install it with: pip install pybullet") from None
    # When PyBullet cannot open its window it ends the process, and what it prints is the only explanation.
    with contextlib.nullcontext() if gui else diverted_output():
        client = BulletClient(pybullet.GUI if gui else pybullet.DIRECT)
    client.setAdditionalSearchPath(pybullet_data.getDataPath())
    client.setGravity(0, 0, -GRAVITY)
    if gui:
        client.configureDebugVisualizer(client.COV_ENABLE_GUI, 0)
        client.resetDebugVisualizerCamera(1.4, 60, -25, (0.2, 0, 0.4))
    return client


def load(client: Any, urdf: Path | str) -> int:
    """Load a robot with its base fixed at the origin, and return its body's number."""
    with diverted_output() as text:
        try:
            return int(client.loadURDF(str(urdf), useFixedBase=True))
        except client.error:
            ctypes.CDLL(None).fflush(None)
            text.seek(0)
            cause = text.read().decode(errors="replace").rpartition("]:")[2].strip()
    raise EpigradError(f"PyBullet cannot load {urdf}: {cause}")


def disconnect(client: Any) -> None:
    """Close a client's world and its window."""
    with diverted_output():
        client.disconnect()
