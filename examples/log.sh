#!/usr/bin/env bash
# log.sh SITE [CLGEN-OPTION]...
# The accounting log of a made-up site: generated jobs, run under the rules and the cycle in SITE.
# Like a real log it has the nodes and what was observed, and none of those rules.
set -euo pipefail

if (($# < 1)); then
	echo 'usage: log.sh SITE [CLGEN-OPTION]...' >&2
	exit 2
fi

clgen --nodes 4 --count 1500 --load 0.7 "${@:2}" | clreplay - "$1" | jq -c '
	select(.kind == "node"),
	(select(.kind == "job") | .observed = {start, "end": .end, placement}
		| del(.state, .start, .end, .placement, .not_before))'
