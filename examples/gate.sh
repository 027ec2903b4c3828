#!/usr/bin/env bash
# gate.sh DUMP [MANIFEST...]
# Would kube-scheduler place every pod that these manifests add? They default to standard input:
#	helm template shop ./chart | gate.sh dump.json && helm upgrade shop ./chart
# Exits 0 for yes, 1 for no, 2 for an error, and 3 if the answer rests on an unmodelled rule.
set -euo pipefail

if (($# < 1)); then
	echo 'usage: gate.sh DUMP [MANIFEST...]' >&2
	exit 2
fi
dump=$1
shift

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
placed=$work/placed

if (($# == 0)); then
	set -- "$work/stdin"
	if ! grep '' > "$1"; then
		echo 'gate.sh: no manifests on standard input' >&2
		exit 2
	fi
fi
new=$("$(dirname "$0")/not-waiting.sh" "$dump")

# The pods that already wait are ahead in the queue, so they take their room first.
clpack --like kube "$dump" "$@" > "$placed"
status=0
clpack --like kube --jobs "$new" --check "$placed" > /dev/null || status=$?
case $status in
0) echo 'Every new pod has a place.' ;;
1) clwhy --like kube --jobs "$new,@state in (queued,admitted,rejected)" "$placed" ;;
3) clcheck -q --jobs "$new" "$placed" || true ;;
esac
exit "$status"
