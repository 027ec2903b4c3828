#!/usr/bin/env bash
# maintenance.sh NODES START END FILE...
# On a Slurm dump: which running jobs may overlap this window, and which expected starts move?
# NODES is a host list or a selector, and @name is all. The times are on the dump's clock.
set -euo pipefail

form='^[0-9]{4}(-[0-9]{2}){2}T[0-9]{2}(:[0-9]{2}){2}$'
if (($# < 4)) || ! [[ $2 =~ $form && $3 =~ $form ]]; then
	echo 'usage: maintenance.sh NODES START END FILE..., with times such as 2025-03-03T13:00:00' >&2
	exit 2
fi
nodes=$1 start=$2 end=$3
shift 3

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

climport "$@" > "$work/dump"
jq -nc --arg from "$start" --arg to "$end" \
	'{kind: "reservation", name: "x-window", nodes: "x-window", start: $from, "end": $to}' |
	cledit "$work/dump" - --nodes "$nodes" --label x-window=true > "$work/closed"
clbackfill --like slurm "$work/dump" > "$work/before"
clbackfill --like slurm "$work/closed" > "$work/after"

jq -nr --arg opens "$start" --slurpfile before "$work/before" --slurpfile after "$work/after" '
	def jobs: .[] | select(.kind == "job");
	def expected:
		if .state == "assigned" then "now"
		elif .plan then .plan.start | floor | todate
		else "no estimate" end;
	($opens + "Z" | fromdate) as $from
	| INDEX($after[] | select(.kind == "node" and .labels["x-window"]); .name) as $closed
	| INDEX($before | jobs; .name) as $was
	| $after | jobs
	| if .state == "running" then
		(if .start and .time_limit then .start + .time_limit | floor else null end) as $last
		| select(any(.placement[]; $closed[.node]) and ($last == null or $last > $from))
		| "\(.name) may run into the window, until \($last | if . then todate else "any time" end)"
	else
		select(expected != ($was[.name] | expected))
		| "\(.name) moves from \($was[.name] | expected) to \(expected)"
	end'
