# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Fixtures that give tests their guests."""

import contextlib
import math

import pytest

from lab import Cluster, LabError, image, kernels
from lab.leaks import check_for_leaks


def pytest_addoption(parser):
    parser.addoption("--driver", default="srxe", choices=["srxe", "rxe", "siw"])
    parser.addoption("--kernel", default=image.DEFAULT_KERNEL, help="as KERNEL= of `make run`")
    parser.addoption("--cpus", default=1, type=int, help="processors of each shared guest")
    parser.addoption("--scale", default=1, type=float, help="factor on the length of stress tests")


def pytest_configure(config):
    try:
        config.option.kernel = kernels.checked(config.option.kernel)
    except LabError as error:
        raise pytest.UsageError(str(error)) from None
    if not 0 < config.option.scale < math.inf:
        raise pytest.UsageError(f"--scale must be a number above 0, not {config.option.scale}")


def pytest_runtest_setup(item):
    sanitized = item.config.option.kernel == image.SANITIZER
    if item.get_closest_marker("sanitizer") and not sanitized:
        pytest.skip("needs --kernel sanitizer")
    if item.get_closest_marker("no_sanitizer") and sanitized:
        pytest.skip("not for the sanitizer kernel")


@pytest.fixture(scope="session")
def scaled(request):
    """Turns a stress test's full count of rounds or seconds into that for this run."""
    return lambda full: math.ceil(full * request.config.option.scale)


@pytest.fixture(scope="session")
def driver(request):
    return request.config.getoption("--driver")


@pytest.fixture(scope="session")
def shared_clusters(request):
    """Holds the cluster that tests share, and boots another after a test has broken it."""

    class Keeper(contextlib.ExitStack):
        cluster = settings = None

        def get(self, **wishes):
            option = request.config.option
            settings = {"kernel": option.kernel, "cpus": option.cpus, **wishes}
            if settings != self.settings:
                self.discard()
                self.cluster = self.enter_context(Cluster(**settings))
                self.settings = settings
            return self.cluster

        def discard(self):
            self.cluster = self.settings = None
            self.close()

    with Keeper() as keeper:
        yield keeper


@pytest.fixture(scope="module", autouse=True)
def leak_scan(shared_clusters):
    """A scan takes too long to follow each test, so a leak fails the last test of its file."""
    yield
    if shared_clusters.cluster and shared_clusters.cluster.kernel == image.SANITIZER:
        check_for_leaks(shared_clusters.cluster.guests)


@pytest.fixture
def cluster(request, shared_clusters):
    """Guests in their initial state. Cleaning up is part of the test that dirtied them."""
    wishes = request.node.get_closest_marker("cluster")
    cluster = shared_clusters.get(**wishes.kwargs if wishes else {})
    yield cluster
    try:
        try:
            cluster.reset()
        finally:
            cluster.check_kernel_logs()
    except LabError:
        shared_clusters.discard()
        raise


@pytest.fixture
def pair(cluster):
    return tuple(cluster.guests)


@pytest.fixture
def guest(pair):
    return pair[0]
