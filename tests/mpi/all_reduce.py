# SPDX-License-Identifier: GPL-2.0
"""The ranks sum vectors, from one element to a size that goes by RDMA, and check the sums."""
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
assert 1 < world.size <= 8
for length in 1, 100, 100_000:
    mine = array("q", (i << 8 | 1 << world.rank for i in range(length)))
    total = array("q", bytes(8 * length))
    world.Allreduce(mine, total)
    assert total == array("q", (i * world.size << 8 | (1 << world.size) - 1 for i in range(length)))
hosts = set(world.allgather(MPI.Get_processor_name()))
if world.rank == 0:
    print(world.size, "ranks on", len(hosts), "hosts agree")
