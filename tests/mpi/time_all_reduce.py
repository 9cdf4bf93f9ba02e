# SPDX-License-Identifier: GPL-2.0
"""Prints the microseconds that the ranks take to sum 64 KiB of doubles."""
from array import array

from mpi4py import MPI

ROUNDS = 200
world = MPI.COMM_WORLD
mine = array("d", [1.0] * 8192)
total = array("d", mine)
for _ in range(20):
    world.Allreduce(mine, total)
start = MPI.Wtime()
for _ in range(ROUNDS):
    world.Allreduce(mine, total)
elapsed = MPI.Wtime() - start
assert total[-1] == world.size
if world.rank == 0:
    print(f"all-reduce {elapsed / ROUNDS * 1e6:.1f}")
