# SPDX-License-Identifier: GPL-2.0
"""pytest runs on the host, and the programs under test in the guest."""
import subprocess

import pytest


@pytest.mark.parametrize("device", ["mlx5_0", "mlx4_0", "mthca0"])
def test_pingpong(guest: list[str], device: str) -> None:
    pingpong = [*guest, "ibv_rc_pingpong", "-d", device, "-e", "-n", "10"]
    with subprocess.Popen(pingpong) as server:
        try:
            while not subprocess.check_output([*guest, "ss", "-Hltn"]):
                assert server.poll() is None
            assert "10 iters" in subprocess.check_output([*pingpong, "localhost"], text=True)
            assert server.wait() == 0
        finally:
            server.kill()


def test_a_queue_that_is_too_deep(guest: list[str]) -> None:
    result = subprocess.run([*guest, "ibv_rc_pingpong", "-d", "mlx5_0", "-r", "50000"],
                            capture_output=True, text=True)
    assert result.returncode == 1
    assert "Couldn't create QP" in result.stderr
