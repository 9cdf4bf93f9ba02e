# SPDX-License-Identifier: GPL-2.0
"""One guest for the whole session. Needs softhca-vm on the PATH, or SOFTHCA_VM=.../scripts/vm."""
import os
import subprocess
from collections.abc import Iterator

import pytest


@pytest.fixture(scope="session")
def guest() -> Iterator[list[str]]:
    """The words that run a command in the guest."""
    runner = os.environ.get("SOFTHCA_VM", "softhca-vm")
    name = f"pytest-{os.getpid()}"
    # The time limit ends the guest of a session that was killed.
    subprocess.run([runner, "--start", name, "--timeout", "10m"], check=True)
    yield [runner, "--in", name, "--timeout", "2m", "--"]
    # This fails if the guest's kernel has warned.
    subprocess.run([runner, "--stop", name], check=True)
