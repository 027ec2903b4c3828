#!/usr/bin/env bash
# drain.sh NODES FILE...
# If these nodes are drained together, does everything on them find another place?
# NODES is names with commas, or a selector such as zone=b.
# Exits 0 for yes, 1 for no, 2 for an error, and 3 if the answer rests on an unmodelled rule.
set -euo pipefail

if (($# < 2)); then
	echo 'usage: drain.sh NODES FILE...' >&2
	exit 2
fi
nodes=$1
shift

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
climport "$@" > "$work/before"
moved=$("$(dirname "$0")/not-waiting.sh" "$work/before")

# cledit says no, and names the job, if a disruption budget holds up the drain.
cledit --drain "$nodes" --check "$work/before" > "$work/drained"
status=0
clpack --jobs "$moved" --check "$work/drained" > "$work/placed" || status=$?
case $status in
0 | 3) clreport --table decisions "$work/placed" ;;
1) clwhy --jobs "$moved,@state in (queued,admitted,rejected)" "$work/placed" ;;
esac
exit "$status"
