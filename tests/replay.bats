# What a transcript cannot say about clreplay and clbind.

bats_require_minimum_version 1.5.0

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	support=$BATS_TEST_DIRNAME/support
}

@test "every start equals the reference loop's, under five policies" {
	cc -O1 -o reference "$support/reference.c"
	python3 "$support/replays.py" 0 2 ./reference
}

@test "built-in stages decide as the same programs do as filters" {
	python3 "$support/replays.py" 0 27
}

@test "a command that hangs is killed with its children" {
	run clreplay --timeout 1 --cycle '(sleep 100 & echo $! > pid; wait)' "$EXAMPLES/replay.jsonl"
	[ "$status" -eq 2 ]
	timeout 20 sh -c 'while grep -qs "^State:.[RS]" "/proc/$(cat pid)/status"; do sleep 0.1; done'
}

@test "clbind killed at any system call leaves the old state or the new, and a retry ends it" {
	[ -z "${SANITIZE-}" ] && strace -o /dev/null true || skip 'strace cannot run here'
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
