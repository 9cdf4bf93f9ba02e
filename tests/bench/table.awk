# SPDX-License-Identifier: GPL-2.0
# Turn lines of "DEVICE FIGURE VALUE", sorted by value, into the "host", "wire" or "workloads" table.
# It is in Markdown, as docs/performance.md has it.

{ sample[$1, $2, ++count[$1, $2]] = $3 }

function median(device, figure,    n) {
	n = count[device, figure]
	return (sample[device, figure, int((n + 1) / 2)] + sample[device, figure, int(n / 2) + 1]) / 2
}

# "better" is -1 if less is better, and 1 if more is.
function rival(device, figure, better,    rxe, siw) {
	rxe = median("rxe", figure)
	siw = median("siw", figure)
	if (table == "wire")
		return device ~ /^cxgb3/ ? siw : rxe
	return !siw || (rxe && (rxe - siw) * better > 0) ? rxe : siw
}

# The median, half the range of the samples as a share of it, and the runs that failed.
function cell_of(device, figure, format,    n, failures, middle, text) {
	n = count[device, figure]
	failures = count[device, "failed_" figure]
	if (!n)
		return failures ? "failed" : ""
	middle = median(device, figure)
	text = sprintf(format, middle)
	if (n > 1 && middle)
		text = text sprintf(" ±%.0f%%", 50 * (sample[device, figure, n] - sample[device, figure, 1]) / middle)
	return failures ? text ", " failures " failed" : text
}

function print_cell(text) {
	printf " %20s |", text
}

# A "better" of 0 gives no ratio.
function row(title, figure, format, better,    peer, i, cell) {
	printf "| %-29s |", title
	for (i = 1; i <= devices; i++) {
		cell = cell_of(name[i], figure, format)
		peer = rival(name[i], figure, better)
		if (i > peer_count && better && peer && count[name[i], figure])
			cell = cell sprintf(" (%.2fx)", median(name[i], figure) / peer)
		print_cell(cell)
	}
	print ""
}

function bandwidth(title, figure,    i) {
	row(title ", 64 KiB (MiB/s)", figure, "%.0f", 1)
	if (table == "wire")
		return
	printf "| %-29s |", "of memcpy"
	for (i = 1; i <= devices; i++)
		print_cell(sprintf("%.0f%%", 100 * median(name[i], figure) / median(name[i], "memcpy")))
	print ""
}

function heading(    i, rule) {
	printf "Ratios are against %s.\n\n| %-29s |", (table == "wire" ? "rxe for RoCE, and siw for iWARP" : \
	       peer_count > 1 ? "the better of rxe and siw" : peers), ""
	for (i = 1; i <= devices; i++) {
		print_cell(name[i])
		rule = rule "--:|"
	}
	print "\n|---|" rule
}

function workloads() {
	row("UCX tag latency, 64 B (us)", "tag_lat", "%.1f", -1)
	row("UCX tag messages (1/s)", "tag_rate", "%.0f", 1)
	row("MPI all-reduce, 64 KiB (us)", "all_reduce", "%.0f", -1)
	row("NVMe-oF reads, 64 KiB (1/s)", "nvme", "%.0f", 1)
	row("registering 1 GiB (ms)", "registration", "%.0f", -1)
}

function of_mlx5(figure, base) {
	return median("mlx5", figure) / (base ? median("mlx5", base) : 1)
}

function scale() {
	print "\nOn mlx5:"
	printf "  one pair of QPs, trapped: %.3f M/s; two pairs on two CPUs: %.2fx\n",
	       of_mlx5("one_pair"), of_mlx5("two_pairs")
	printf "  write latency beside 60,000 QPs and 100,000 MRs: %.2fx\n",
	       of_mlx5("crowded_lat", "lone_lat")
	printf "  a QP takes %.0f us and %.0f bytes; 60,000 take %.1fx as long as 6,000\n",
	       of_mlx5("create_qp"), of_mlx5("qp_bytes"), of_mlx5("create_ratio")
	printf "  the last 10,000 of 100,000 multicast attachments take %.2fx as long as the first\n",
	       of_mlx5("group_ratio")
	printf "  on one CPU, a program keeps %.0f%% of it beside 5,000 sends that wait for receives\n",
	       of_mlx5("waiting_share")
	printf "  and 10,000 QPs in ERR cost %.2f%%; a late receive is flushed in %.0f ms\n",
	       of_mlx5("error_cost"), of_mlx5("late_flush")
	printf "  10,000 connections take %.1fx as long as 1,000\n",
	       of_mlx5("cmtime_10000", "cmtime_1000")
}

END {
	peer_count = split(peers, name)
	devices = split(peers " " cards, name)
	heading()
	if (table == "workloads") {
		workloads()
		exit
	}
	split("write send read", verb)
	for (i = 1; i <= 3; i++) {
		row(verb[i] " latency, 64 B (us)", verb[i] "_lat", "%.1f", -1)
		if (table == "host")
			row("99th percentile", verb[i] "_p99", "%.1f", -1)
	}
	bandwidth("write", "write_bw")
	if (table == "wire")
		exit
	bandwidth("read", "read_bw")
	row("memcpy, 64 KiB (MiB/s)", "memcpy", "%.0f", 0)
	row("message rate, 64 B (M/s)", "rate", "%.3f", 1)
	row("over 256 QPs", "rate_256", "%.3f", 1)
	row("1,000 connections (ms)", "cmtime_1000", "%.0f", -1)
	row("idle CPU (% of one)", "idle", "%.0f", 0)
	if (count["mlx5", "crowded_lat"])
		scale()
}
