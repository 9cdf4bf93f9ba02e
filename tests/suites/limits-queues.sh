#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Queues and state changes that users were refused: the outcome, and how it is explained.
# kernel: debian
# guest: cards
# vm: --cpus 1
# shellcheck source=tests/limits/lib.sh
. "$(dirname "$0")/../limits/lib.sh"

IBV_QP_PORT=0x20
IBV_QP_MAX_QP_RD_ATOMIC=0x2000

deep_pingpong_mlx5() {
	check_fails "mlx5: a pingpong of depth 50000 gets its CQ and no QP" "Couldn't create QP" \
		rdma-limits run -- ibv_rc_pingpong -d mlx5_0 -r 50000
	has "and hears of max_qp_wr" "ibv_create_qp on mlx5_0 failed with EINVAL" \
		"limit: +max_recv_wr 50000 exceeds the 32768 that the card takes; max_qp_wr lists 8192$" \
		"passes: +max_recv_wr 32768$"
	check "the depth that it is given works" \
		pair_at localhost ibv_rc_pingpong -d mlx5_0 -r 32768 -n 10
}

deep_pingpong_mthca() {
	check "mthca: a pingpong of depth 50000 works" \
		pair_at localhost ibv_rc_pingpong -d mthca0 -r 50000 -n 10
	check_fails "one of depth 200000 gets no CQ" "Couldn't create CQ" \
		rdma-limits run -- ibv_rc_pingpong -d mthca0 -r 200000
	has "and hears of max_cqe, though the provider sets no errno" "failed, and set no errno" \
		"limit: +cqe 200001 exceeds max_cqe 131071$" "passes: +cqe 131071$"
}

send_blocks_mlx5() {
	explained mlx5_0 qp sends=32768
	has "mlx5: the 32768 sends that older drivers list are refused, because they count blocks" "refused: EINVAL" \
		"has 32768 blocks of 64 bytes, .* takes 4$" "passes: +max_send_wr 8192$"
	is_edge "8192 sends are the most" sends 8192 mlx5_0 qp

	explained mlx5_0 qp sends=32768 extended=1 send_sge=4
	has "the extended verb's smaller WQEs are explained as such" "ibv_create_qp_ex on mlx5_0" \
		"takes 2$" "passes: +max_send_wr 16384$" "or with: +max_send_sge 3$"

	explained mlx5_0 qp sends=8192 inline=828
	has "an inline size that a shallow QP takes is too much for a deep one" "refused: EINVAL" \
		"room for 60 bytes at its depth" "passes: +max_send_wr 2048$" \
		"or with: +max_inline_data 60$"
	is_edge "60 inline bytes are the most at that depth" inline 60 mlx5_0 qp sends=8192

	check "an RC QP for sends alone takes 1000 inline bytes" \
		"$ask" mlx5_0 qp extended=1 inline=1000
	explained mlx5_0 qp type=UD inline=1000
	has "a UD QP does not" "refused: EINVAL" "this UD QP has room for 956 bytes"
}

receives_with_an_srq_mlx5() {
	explained mlx5_0 qp srq=1 receives=32769
	has "mlx5: max_recv_wr counts with an SRQ too" "refused: EINVAL" \
		"asked: .* max_recv_wr 32769," "passes: +max_recv_wr 32768$"
}

inline_by_type_mthca() {
	is_edge "mthca: an RC QP takes 972 inline bytes" inline 972 mthca0 qp
	explained mthca0 qp type=UD inline=972
	has "a UD QP does not" "refused: EINVAL" "this UD QP has room for 940 bytes" \
		"passes: +max_inline_data 940$"
}

shared_work_queue_cxgb3() {
	check "cxgb3: 16384 sends fit with 1023 receives" "$ask" cxgb3_0 qp sends=16384 receives=1023
	explained cxgb3_0 qp sends=16384 receives=1024
	has "one more receive meets the budget that both share" "refused: ENOMEM" \
		"send and receive queues share one budget" "kernel: .* raise iw_cxgb3.wq_slots" \
		"passes: +max_send_wr 8192$" "or with: +max_recv_wr 1023$"
	capture rdma-limits show cxgb3_0
	has "show tells of that budget, and of the inline size" \
		"share one budget: 16384 with 1023 fit, or 16 with [0-9]{4,}" "max_inline_data +- +64 "
}

# large_cqs CARD MAX_CQE
large_cqs() {
	local device

	device=$(device_of "$1")
	capture rdma-limits run --no-probe -- "$ask" "$device" cq cqe=$(($2 + 1))
	has "$1: a CQ past max_cqe is refused" "refused: EINVAL" \
		"limit: +cqe $(($2 + 1)) exceeds max_cqe $2$"

	capture with_memlock 64 rdma-limits run -- "$ask" "$device" cq cqe=4095
	has "$1: rings count against ulimit -l" "refused: ENOMEM" \
		"limit: +ulimit -l is 64 KiB, .* rings count against it" "advice: +raise ulimit -l"
	check "$1: the CQ that is suggested fits in it" \
		with_memlock 64 "$ask" "$device" cq "cqe=$(found 'passes: +cqe ([0-9]+)')"
	! our_core || check_logged "$1: the kernel's log names that limit too" \
		"$device: limits\[[0-9]+\]: .* refused: .*RLIMIT_MEMLOCK"
}

connections() {
	local device

	device=$(device_of "$1")
	check_output "$1: a connection sized by max_cqe and the read depths works" "^[0-9]+ reads" \
		"$ask" "$device" read-depths

	explained "$device" transition add=$IBV_QP_PORT drop=$IBV_QP_MAX_QP_RD_ATOMIC
	has "$1: a wrong mask is refused, and both bits are named" "refused: EINVAL" \
		"asked: +RC QP 0x[0-9a-f]+, RTR to RTS$" "missing: +IBV_QP_MAX_QP_RD_ATOMIC$" \
		"forbidden: +IBV_QP_PORT$" "the QP is unchanged" "the right call then passes"
	! our_core || check_logged "$1: the kernel's log names them too" \
		"$device: .* modify_qp refused: .*missing IB_QP_MAX_QP_RD_ATOMIC; forbidden IB_QP_PORT"
}

reload
for card in $(cards); do
	case $card in
	mlx5)
		deep_pingpong_mlx5
		send_blocks_mlx5
		receives_with_an_srq_mlx5
		large_cqs mlx5 4194303
		connections mlx5
		;;
	mlx4)
		large_cqs mlx4 4194303
		connections mlx4
		;;
	mthca)
		deep_pingpong_mthca
		inline_by_type_mthca
		large_cqs mthca 131071
		connections mthca
		;;
	cxgb3)
		shared_work_queue_cxgb3
		large_cqs cxgb3 16777215
		;;
	esac
done
finish
