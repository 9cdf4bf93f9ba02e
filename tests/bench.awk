# SPDX-License-Identifier: GPL-2.0
# Turn lines of "DEVICE FIGURE VALUE", sorted by value, into the benchmark's table.

{ sample[$1, $2, ++count[$1, $2]] = $3 }

function median(device, figure,    n) {
	n = count[device, figure]
	return (sample[device, figure, int((n + 1) / 2)] + sample[device, figure, int(n / 2) + 1]) / 2
}

# "better" is -1 if less is better, 1 if more is, and 0 for no ratio.
function row(title, figure, format, better,    rxe, siw, peer, i, cell) {
	rxe = median("rxe", figure)
	siw = median("siw", figure)
	peer = !siw || (rxe && (rxe - siw) * better > 0) ? rxe : siw
	printf "%-29s", title
	for (i = 1; i <= devices; i++) {
		cell = count[name[i], figure] ? sprintf(format, median(name[i], figure)) : "-"
		if (i > 2 && better && peer && cell != "-")
			cell = cell sprintf(" (%.2fx)", median(name[i], figure) / peer)
		printf(i > 2 ? "%17s" : "%8s", cell)
	}
	print ""
}

function share_of_memcpy(title, figure,    i) {
	printf "%-29s", title
	for (i = 1; i <= devices; i++)
		printf(i > 2 ? "%16.0f%%" : "%7.0f%%",
		       100 * median(name[i], figure) / median("memcpy", "copy"))
	print ""
}

END {
	devices = split("rxe siw " cards, name)
	printf "Ratios are against the better of rxe and siw.\n\n%-29s", ""
	for (i = 1; i <= devices; i++)
		printf(i > 2 ? "%17s" : "%8s", name[i])
	print ""
	split("write send read", verb)
	for (i = 1; i <= 3; i++) {
		row(verb[i] " latency, 64 B (us)", verb[i] "_lat", "%.1f", -1)
		row("  99th percentile", verb[i] "_p99", "%.1f", -1)
	}
	row("write, 64 KiB (MiB/s)", "write_bw", "%.0f", 1)
	share_of_memcpy("  of memcpy", "write_bw")
	row("read, 64 KiB (MiB/s)", "read_bw", "%.0f", 1)
	share_of_memcpy("  of memcpy", "read_bw")
	row("message rate, 64 B (M/s)", "rate", "%.3f", 1)
	row("idle CPU (% of one)", "idle", "%.0f", 0)
	printf "\nmemcpy, 64 KiB: %.0f MiB/s\n", median("memcpy", "copy")
}
