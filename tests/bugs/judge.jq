# SPDX-License-Identifier: GPL-2.0
# Prints TAP. The input is what tests/bugs has printed, and $findings what rdma-check has.

# The case's own frame is the first in its file.
def has_line($wanted):
	any(.backtraces[]; .label == $wanted.label and
		first(.frames[] | select(.file // "" | endswith("/" + $wanted.file)) | .line) ==
		$wanted.line);

def meets($wanted):
	.rule == $wanted.rule and if $wanted.words then
		any(.message, .details[].text; contains($wanted.words))
	else
		has_line($wanted)
	end;

def faults($statuses):
	map(.pid) as $pids
	| ($findings | map(select(.pid as $pid | any($pids[]; . == $pid)))) as $found
	| map(.rule // .tolerated // empty) as $rules
	| (map(select(.rule) | del(.pid, .case)) | unique[] as $wanted
		| select(any($found[]; meets($wanted)) | not) | "missing: \($wanted)"),
	  ($found[] | select(.rule as $rule | any($rules[]; . == $rule) | not)
		| "unexpected: \(.rule): \(.message) \(.details)"),
	  ($pids | unique[] | $statuses[tostring] | select(. and . != 0) | "status \(.)");

(map(select(.status) | {key: (.pid | tostring), value: .status}) | from_entries) as $statuses
# A process that has run another case by exec() goes by its first.
| (map(select(.case) | {key: (.pid | tostring), value: .case}) | reverse | from_entries) as $names
| map(select(.case) | .case = $names[.pid | tostring]) | group_by(.case)
| (.[] | [faults($statuses)] as $faults
	| "\(if $faults == [] then "" else "not " end)ok - \(.[0].case)", "# \($faults[])"),
  "1..\(length)"
