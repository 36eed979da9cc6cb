"""Seeded, quick Hypothesis settings, and the backends under test."""

import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from magnet_ref.backends import get_backend

settings.register_profile(
    "quick", max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000, derandomize=False)
settings.register_profile("unshrunk", settings.get_profile("quick"), phases=[Phase.generate])
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="test the CuPy backend on a GPU, in place of the CPU backends")


def pytest_configure(config):
    if config.getoption("gpu"):
        try:
            get_backend("cupy")
        except (ImportError, RuntimeError) as error:
            raise pytest.UsageError(f"--gpu needs a working GPU: {error}") from error


def pytest_generate_tests(metafunc):
    if "fast_backend" in metafunc.fixturenames:  # for a test that compares with NumPy
        metafunc.parametrize("fast_backend", ["cupy" if metafunc.config.getoption("gpu") else "numba"], scope="session")
    if "backend" in metafunc.fixturenames and not any(
        "backend" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")
    ):
        names = ["cupy"] if metafunc.config.getoption("gpu") else ["numpy", "numba"]
        metafunc.parametrize("backend", names, indirect=True, scope="session")


@pytest.fixture(scope="session")
def backend(request):
    return request.param
