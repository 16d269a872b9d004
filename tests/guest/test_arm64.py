# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""srxe, cross-compiled, in arm64 guests."""

import shutil

import manual
import pytest

from lab.arm64 import Arm64Cluster
from lab.host import REPO

pytestmark = [pytest.mark.soak, pytest.mark.no_sanitizer]


def test_demo(shared_clusters, tmp_path):
    shared_clusters.discard()
    shutil.copy(REPO / "tests/demo.sh", tmp_path)
    with Arm64Cluster(tmp_path) as cluster:
        jobs = [guest.start("uname -m; cd /share && bash demo.sh") for guest in cluster.guests]
        outputs = [job.wait(900).stdout for job in jobs]
        for output in outputs:
            assert output.startswith("aarch64\n") and "1000 iters in" in output, output
        manual.check_pings(outputs[1])
        assert "fault" in cluster.guests[0].run("srxe --help").stdout
        cluster.check_kernel_logs()
