# What a transcript cannot say about clreplay and clbind.

bats_require_minimum_version 1.5.0

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	support=$BATS_TEST_DIRNAME/support
}

@test "every start equals the reference loop's, under five policies" {
	cc -O1 -o reference "$support/reference.c"
	python3 "$support/replays.py" reference 0 2 ./reference
}

@test "built-in stages decide as the same programs do as filters" {
	python3 "$support/replays.py" filters 0 39
}

@test "a replay that is stopped and resumed ends as a whole one does" {
	python3 "$support/replays.py" resumed 0 60
}

@test "with no rival, a commit to a state file is a plain commit" {
	python3 "$support/replays.py" state 0 60
}

@test "every replay with events ends, and keeps the rules" {
	python3 "$support/replays.py" ends 400 600
}

@test "putting plans off changes no start" {
	python3 "$support/replays.py" plans 1 21
}

@test "--summary gives the totals of the whole stream, and clreport agrees with them" {
	awk 'BEGIN {
		print "; MaxProcs: 64"
		for (i = 1; i <= 2000; i++)
			print i, int(i / 3) * 130, -1, 1 + i * i % 499, 1 + i * 7 % 19, -1, -1, -1,
				400 + i % 3 * 100, -1, 1, i % 5, int(i / 600), -1, -1, -1, -1, -1
	}' > sorted
	{ cat sorted; sed -n '5s/^4/20001/p' sorted; } > unsorted
	for cycle in 'clprio --age 1 | clbackfill --promise' 'cldrf | clpack --bypass 3'; do
		for log in sorted unsorted; do
			diff <(clreplay --summary --cycle "$cycle" "$log" | jq -e .totals) \
				<(clreplay --cycle "$cycle" "$log" | tail -n 1 | jq -e .totals)
		done
	done
	clreplay sorted > out
	clreport --json out | jq -e --argjson totals "$(tail -n 1 out | jq .totals)" '.times |
		[.wait.mean - $totals.mean_wait, .wait.max - $totals.max_wait,
			.bounded_slowdown.mean - $totals.mean_bounded_slowdown] | all(fabs < 0.001)'
}

@test "a command that hangs is killed with its children" {
	# shellcheck disable=SC2016
	run -2 clreplay --timeout 1 --cycle '(sleep 100 & echo $! > pid; wait)' "$EXAMPLES/replay.jsonl"
	# shellcheck disable=SC2016
	timeout 20 sh -c 'while grep -qs "^State:.[RS]" "/proc/$(cat pid)/status"; do sleep 0.1; done'
}

@test "clbind killed at any system call leaves the old state or the new, and a retry ends it" {
	strace -o /dev/null true || skip 'strace cannot run here'
	# The leak checker cannot work under a tracer.
	export ASAN_OPTIONS=detect_leaks=0
	clbind "$EXAMPLES/replay.jsonl" > old
	clpack old > decisions
	cp old state
	strace -o calls clbind --state state decisions > /dev/null
	cp state new
	run -1 cmp -s old new
	seen=
	while read -r count call; do
		for ((nth = 1; nth <= count; nth++)); do
			cp old state
			strace -o /dev/null -e "inject=$call:signal=KILL:when=$nth" \
				clbind --state state decisions > /dev/null || true
			if cmp -s state old; then seen+=o; else cmp state new && seen+=n; fi
			clbind --state state decisions > /dev/null
			cmp state new
		done
	done < <(sed -n '/"decisions", O_RDONLY/,$s/(.*//p' calls | sort -u |
		while read -r call; do echo "$(grep -c "^$call(" calls) $call"; done)
	[[ $seen == *o* && $seen == *n* ]]
}
