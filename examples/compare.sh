#!/usr/bin/env bash
# compare.sh POLICIES FILE...
# Replays one log (sacct, SWF, CSV or records) under each pipeline in the file POLICIES.
# The first line is the baseline, so make it the policy that the site really runs.
set -euo pipefail

if (($# < 2)); then
	echo 'usage: compare.sh POLICIES FILE...' >&2
	exit 2
fi
policies=$(grep '[^[:space:]]' "$1")
shift

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
climport "$@" > "$work/log"

runs=()
while read -r policy; do
	runs+=("$work/${#runs[@]}")
	clreplay --cycle "$policy" "$work/log" > "${runs[-1]}" < /dev/null
done <<< "$policies"
clreport --compare "${runs[@]}"
