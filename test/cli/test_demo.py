import re
import signal
import sys

import matplotlib.image
import psutil
import pytest
from click.testing import CliRunner
from support.processes import wait_for, wait_until_gone
from support.ros.client import FIRST_START

from epigrad_ros.cli import main
from epigrad_ros.ros.runtime.isolation import Child

DEMO = [sys.executable, "-m", "epigrad_ros.cli", "demo"]


def family_once_playing(demo):
    wait_for(lambda: "1. Learn" in demo.output or not demo.running, "the first act", FIRST_START)
    assert demo.running, demo.output
    return psutil.Process(demo.process.pid).children(recursive=True)


def test_the_demo_plays_its_three_acts_and_saves_a_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Child(DEMO) as demo:
        family = family_once_playing(demo)
        assert demo.process.wait(FIRST_START) == 0, demo.output
    wait_until_gone(family)

    errors = [float(error) for error in re.findall(r"error ([\d.]+) mm", demo.output)]
    assert len(errors) == 7
    assert max(errors) < 1
    assert re.search(r"Before: .* enters the place.*\n.*\n  After: .* keeps out of the place", demo.output)
    left_before, left_after = map(int, re.findall(r"(\d+) pass left", demo.output))
    assert 12 <= left_before <= 38  # three standard deviations about 25 of 100
    assert left_after == 100
    assert matplotlib.image.imread(tmp_path / "epigrad_demo.png").std() > 0.05


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_signal_leaves_no_process_behind(tmp_path, how):
    with Child([*DEMO, "--output", str(tmp_path / "picture.png")]) as demo:
        family = family_once_playing(demo)
        assert demo.stop(how) == (-how if how == signal.SIGKILL else 1)
    wait_until_gone(family)
    assert "Traceback" not in demo.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("output", "cause"), [("missing/a.png", "does not exist"), ("a.txt", "ends in .png"), ("mine.png", "--overwrite")]
)
def test_a_picture_that_cannot_be_saved_is_refused_before_the_start(tmp_path, output, cause):
    (tmp_path / "mine.png").write_text("a photo")
    result = CliRunner().invoke(main, ["demo", "--output", str(tmp_path / output)])
    assert result.exit_code == 1
    assert cause in result.output
