# SPDX-License-Identifier: GPL-2.0
# Turn lines of "DEVICE PROGRAM VALUE", sorted by value, into the wire's table.

{ sample[$1, $2, ++count[$1, $2]] = $3 }

function median(device, program,    n) {
	n = count[device, program]
	return (sample[device, program, int((n + 1) / 2)] + sample[device, program, int(n / 2) + 1]) / 2
}

function row(title, program,    i, cell, peer) {
	printf "%-26s", title
	for (i = 1; i <= devices; i++) {
		cell = count[name[i], program] ? sprintf("%.1f", median(name[i], program)) : "-"
		peer = median(rival[name[i]], program)
		if (peer && cell != "-")
			cell = cell sprintf(" (%.2fx)", median(name[i], program) / peer)
		printf(rival[name[i]] ? "%17s" : "%9s", cell)
	}
	print ""
}

END {
	devices = split("rxe mlx5 mlx4 siw cxgb3", name)
	rival["mlx5"] = rival["mlx4"] = "rxe"
	rival["cxgb3"] = "siw"
	printf "Ratios are against rxe for RoCE, and against siw for iWARP.\n\n%-26s", ""
	for (i = 1; i <= devices; i++)
		printf(rival[name[i]] ? "%17s" : "%9s", name[i])
	print ""
	row("write latency, 64 B (us)", "ib_write_lat")
	row("send latency, 64 B (us)", "ib_send_lat")
	row("read latency, 64 B (us)", "ib_read_lat")
	row("write, 64 KiB (MiB/s)", "ib_write_bw")
	row("read, 64 KiB (MiB/s)", "ib_read_bw")
}
