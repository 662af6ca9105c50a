import shutil

import pytest
from support.ros.client import alone, saved_arm, serving


@pytest.fixture(scope="session")
def learned_panda(panda, tmp_path_factory):
    return saved_arm(panda, tmp_path_factory.mktemp("learned") / "arm.npz")


@pytest.fixture
def memory_file(learned_panda, tmp_path):
    """A copy of a learned Panda's memory, which a node may change."""
    return shutil.copy(learned_panda, tmp_path / "arm.npz")


@pytest.fixture
def visitor():
    """A client in a domain of its own, for a test that starts its own node."""
    with alone() as client:
        yield client


@pytest.fixture(scope="module")
def served(learned_panda, tmp_path_factory):
    """A client of a node that knows the Panda. The tests of a module share both."""
    file = shutil.copy(learned_panda, tmp_path_factory.mktemp("served"))
    with alone() as client, serving(client, memory_file=file, estimate_lag=False):
        yield client
