#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-limits on a device and a core that are not ours, and its JSON.
# kernel: debian
# vm: --stock --cpus 1
# shellcheck source=tests/limits/lib.sh
. "$(dirname "$0")/../limits/lib.sh"

check_fails "without a device, it says so" "no RDMA devices" rdma-limits show
dummy_netdev
rdma link add rxe0 type rxe netdev d0

check_fails "it lists the devices after a wrong name" "no device 'rxe9'; choose from: rxe0$" \
	rdma-limits show rxe9
check "show works on rxe" rdma-limits show --json rxe0
holds "it finds the inline size, the counts, and what it could not try" '.[0] |
	.qp.RC.max_inline_data.passes == 512 and .cq.cqe.passes == 32767 and .pools.qp.used == 1 and
	.pools.qp.peak == null and .qp.RC.max_send_wr.more_untried and .qp.XRC.max_send_wr.passes == null'
is_edge "that inline size is the most" inline 512 rxe0 qp

sizes=(100K 100k 100KiB '100 kB' 102400 '102,400' 0x19000 '102400 bytes' 0.09765625M)
check_output "plan reads a size in each way that it is typed" \
	"^rxe0: (2 regions of 100 KiB and ){${#sizes[@]}}1 CQ of depth 1: fits" \
	rdma-limits plan "$(printf '2 regions of %s and ' "${sizes[@]}")" 1 cq
check_output "plan reads a list" "1024 CQs of depth 1 and 5 QPs of depth 8 and 1 region of" \
	rdma-limits plan 1k CQs,5 qps of 8, and register RAM

capture rdma-limits plan --json 600000 regions of 4K
check_equal "a plan that does not fit has status 1" 1 $?
holds "it says what binds, and knows no parameter" \
	'.[0] | .binds == "mpt" and .count_that_fits == 524287 and .options == null'
check_fails "plan gives the ulimit" "^ +ulimit -l 1024$" with_memlock 64 rdma-limits plan register 1M
check "that ulimit is enough" with_memlock 1024 "$ask" rxe0 regions size=1048576

explained rxe0 read-depths
check_equal "run is silent about calls that pass" "128 reads" "$output"

explained rxe0 qp inline=4000 send_sge=100 extended=1
has "two sizes that are too large are both lowered" "refused: EINVAL" \
	"passes: +max_send_sge 32 and max_inline_data 512$"
explained rxe0 cq cqe=40000 extended=1
has "an extended CQ is explained" "ibv_create_cq_ex" "passes: +cqe 32767$"
explained rxe0 cq resize=40000
has "a resize is explained" "ibv_resize_cq" "cqe 40000 exceeds max_cqe 32767"
explained rxe0 srq sge=99
has "an SRQ is explained" "max_sge 99 exceeds max_srq_sge 27" "passes: +max_sge 27$"
explained rxe0 bad-region
has "a read-only page is found" "refused: EFAULT" "8192 bytes in, is read-only"
explained rxe0 bad-region hole=1
has "a hole is found" "refused: EFAULT" "8192 bytes in, is not mapped"
capture with_memlock 64 rdma-limits run "$ask" rxe0 regions size=40000 count=2
has "ulimit -l is named without the kernel's help" "refused: ENOMEM" \
	"64 KiB, of which 40 KiB are pinned" "passes: +length 24576$"
explained rxe0 transition add=0x20 drop=0x2000
has "so is a wrong mask" "missing: +IBV_QP_MAX_QP_RD_ATOMIC$" "forbidden: +IBV_QP_PORT$"
explained rxe0 transition from=0
has "a transition that does not exist" "cannot go from RESET to RTS"
explained rxe0 transition to=2 is_global=0
has "a missing GRH" "port 1 needs a GRH"
explained rxe0 transition max_rd_atomic=200
has "and too many reads" "max_rd_atomic 200 is out of range \(0 to 128, by max_qp_init_rd_atom"

cd "$scratch" || exit
odd=$'a "b\\\n\xc3\xa9\xff'
cp "$ask" "$odd"
# shellcheck disable=SC2016
capture rdma-limits run --json -o 'the reports' sh -c 'cd /; "$0" rxe0 cq cqe=40000' "$PWD/$odd"
check_equal "reports can go to a file, from any child and folder" "refused: EINVAL" "$output"
output=$(<'the reports')
holds "they are JSON, whatever the program is called" '.program == "a \"b\\\n\u00e9\ufffd" and
	.errno == "EINVAL" and .limits[0].name == "max_cqe" and .passes == [{cqe: 32767}]'

finish
