# The searches against brute force.

@test "a gang is placed exactly when it can be" {
	python3 "$BATS_TEST_DIRNAME/support/placing.py" gang 100
}

@test "each plan is the earliest that the jobs ahead leave" {
	python3 "$BATS_TEST_DIRNAME/support/placing.py" plans 30
}
