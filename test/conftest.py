import pytest

pytest.register_assert_rewrite("support")

from support.arms import simulated  # noqa: E402  (only what is imported after the line above is rewritten)


@pytest.fixture(scope="session")
def panda():
    return simulated("panda")


@pytest.fixture(scope="session")
def xarm6():
    return simulated("xarm6")
