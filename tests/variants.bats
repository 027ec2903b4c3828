# Files as people save them: see the tables in support/variants.py.

variants() { python3 "$BATS_TEST_DIRNAME/support/variants.py" "$@"; }

@test "every format, saved in every way and compressed" {
	variants saved
}

@test "formats joined on one pipe" {
	variants joined
}

@test "a cut file does not pass for the whole" {
	variants cut
}
