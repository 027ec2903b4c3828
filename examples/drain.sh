#!/usr/bin/env bash
# drain.sh NODES FILE...
# If these nodes are drained together, does everything on them find another place?
# NODES is names with commas, or a selector such as zone=b.
# Exits 0 for yes, 1 for no, 2 for an error, and 3 if it rests on chance or an unmodelled rule.
set -euo pipefail

if (($# < 2)); then
	echo 'usage: drain.sh NODES FILE...' >&2
	exit 2
fi
nodes=$1
shift

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

status=0
clroll --drain "$nodes" --check "$@" > "$work/played" || status=$?
case $status in
0) jq -r 'select(.evictions) | "\(.name) goes to \([.placement[]?.node] | join(", "))"' "$work/played" ;;
1) clwhy "$work/played" ;;
esac
exit "$status"
