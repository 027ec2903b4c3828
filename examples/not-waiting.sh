#!/usr/bin/env bash
# not-waiting.sh FILE...
# Prints a selector for every job but those that wait in these files.
# A pod that has been pending for a week should not fail each check of a change.
set -euo pipefail

climport "$@" | jq -rn '
	[inputs | select(.kind == "job" and (.state // "queued" | IN("queued", "admitted")))
	        | select(.node or .placement | not) | .name | tojson]
	| if length > 0 then "@name notin (\(join(",")))" else "@name" end'
