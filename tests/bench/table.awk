# SPDX-License-Identifier: GPL-2.0
# Turn lines of "DEVICE FIGURE VALUE", sorted by value, into the "host" or the "wire" table.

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
		return device == "cxgb3" ? siw : rxe
	return !siw || (rxe && (rxe - siw) * better > 0) ? rxe : siw
}

function print_cell(i, text) {
	printf(i > 2 ? "%17s" : "%8s", text)
}

# A "better" of 0 gives no ratio.
function row(title, figure, format, better,    peer, i, cell) {
	printf "%-29s", title
	for (i = 1; i <= devices; i++) {
		cell = count[name[i], figure] ? sprintf(format, median(name[i], figure)) : "-"
		peer = rival(name[i], figure, better)
		if (i > 2 && better && peer && cell != "-")
			cell = cell sprintf(" (%.2fx)", median(name[i], figure) / peer)
		print_cell(i, cell)
	}
	print ""
}

function bandwidth(title, figure,    i) {
	row(title ", 64 KiB (MiB/s)", figure, "%.0f", 1)
	if (table == "wire")
		return
	printf "%-29s", "  of memcpy"
	for (i = 1; i <= devices; i++)
		print_cell(i, sprintf("%.0f%%", 100 * median(name[i], figure) / median(name[i], "memcpy")))
	print ""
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
	devices = split("rxe siw " cards, name)
	printf "Ratios are against %s.\n\n%-29s", table == "wire" ? \
	       "rxe for RoCE, and siw for iWARP" : "the better of rxe and siw", ""
	for (i = 1; i <= devices; i++)
		print_cell(i, name[i])
	print ""
	split("write send read", verb)
	for (i = 1; i <= 3; i++) {
		row(verb[i] " latency, 64 B (us)", verb[i] "_lat", "%.1f", -1)
		if (table == "host")
			row("  99th percentile", verb[i] "_p99", "%.1f", -1)
	}
	bandwidth("write", "write_bw")
	if (table == "wire")
		exit
	bandwidth("read", "read_bw")
	row("memcpy, 64 KiB (MiB/s)", "memcpy", "%.0f", 0)
	row("message rate, 64 B (M/s)", "rate", "%.3f", 1)
	row("1,000 connections (ms)", "cmtime_1000", "%.0f", -1)
	row("idle CPU (% of one)", "idle", "%.0f", 0)
	if (count["mlx5", "crowded_lat"])
		scale()
}
