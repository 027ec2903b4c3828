#!/usr/bin/env bash
# gate.sh DUMP [MANIFEST...]
# Would these manifests roll out to the end? They default to standard input:
#	helm template shop ./chart | gate.sh dump.json && helm upgrade shop ./chart
# Exits 0 for yes, 1 for no, 2 for an error, and 3 if it rests on chance or an unmodelled rule.
set -euo pipefail

if (($# < 1)); then
	echo 'usage: gate.sh DUMP [MANIFEST...]' >&2
	exit 2
fi
dump=$1
shift

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

if (($# == 0)); then
	set -- "$work/stdin"
	if ! grep '' > "$1"; then
		echo 'gate.sh: no manifests on standard input' >&2
		exit 2
	fi
fi

status=0
clroll --check "$dump" "$@" > "$work/played" || status=$?
case $status in
0) echo 'Every new pod has a place.' ;;
1) clwhy "$work/played" ;;
esac
exit "$status"
