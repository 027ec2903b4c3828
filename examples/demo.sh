#!/usr/bin/env bash
# A tour of clsched on demo.jsonl: four GPU nodes, two tenants and a queue that does not all fit.
set -euo pipefail
cd "$(dirname "$0")"

show() {
	printf '\n# %s\n$ %s\n' "$1" "$2"
	eval "$2"
}

show 'One scheduling cycle' \
	'clfeas demo.jsonl | cldrf | clgang | clpack | clpreempt | clreport'
show 'Why is eval-2 waiting, and what would help?' \
	'clgang demo.jsonl | clpack | clwhy --jobs @name=eval-2'
show 'The same queue replayed to its end, with backfill' \
	"clreplay --cycle 'clprio --age 1 | clbackfill' demo.jsonl | clreport"
