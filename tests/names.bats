# Names stay text, whatever is in them: see support/names.py.

stays_text() {
	cd "$BATS_TEST_TMPDIR" && python3 "$BATS_TEST_DIRNAME/support/names.py" "$@"
}

@test "on a terminal" {
	stays_text terminal
}

@test "in SVG" {
	stays_text svg
}

@test "in CSV" {
	stays_text tables
}

@test "in Prometheus labels" {
	stays_text metrics
}

@test "in suggested commands" {
	stays_text commands
}
