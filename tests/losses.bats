# A yes is a promise: what the load loses, the stream says. See support/losses.py.

losses() { python3 "$BATS_TEST_DIRNAME/support/losses.py" "$@"; }

@test "a damaged row or value in Slurm's output is refused or noted" {
	losses damage
}

@test "one page of a list is noted" {
	losses page
}

@test "an unknown rule is noted" {
	losses rule
}
