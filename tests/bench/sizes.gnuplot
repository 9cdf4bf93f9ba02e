# SPDX-License-Identifier: GPL-2.0
# Latency and bandwidth by message size, from the samples of host.sh.
set terminal svg size 900,380 font "sans,12" background "white"
set output "build/bench.svg"

samples = "build/bench-host.samples"
devices = system("awk '/_at_/ && !seen[$1]++ { print $1 }' " . samples)
points(device, figure) = sprintf("<sed -n 's/^%s %s_at_//p' %s", device, figure, samples)

set multiplot layout 1,2 title "RDMA write within one guest"
set logscale xy
set grid
set key top left
set xlabel "message size"
set xrange [40:400000]
set xtics ("64 B" 64, "1 KiB" 1024, "16 KiB" 16384, "256 KiB" 262144)
set style data linespoints
set ylabel "latency (us)"
plot for [device in devices] points(device, "lat") title device linewidth 2
set ylabel "bandwidth (MiB/s)"
plot for [device in devices] points(device, "bw") title device linewidth 2
