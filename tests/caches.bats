# The build with every cache off, which `make test` makes for this file, writes the same bytes.

@test "no cache changes what a random pipeline or replay writes" {
	python3 "$BATS_TEST_DIRNAME/laws/laws.py" caches 0 80
}

@test "no cache changes the blockers of many alike jobs on hundreds of nodes" {
	python3 "$BATS_TEST_DIRNAME/laws/laws.py" crowds 0 6
}

@test "no cache changes the victims of many preemptors, under gangs and budgets" {
	python3 "$BATS_TEST_DIRNAME/laws/laws.py" victims 0 30
}

@test "folding the queue changes nothing in a replay of arrays and chains" {
	python3 "$BATS_TEST_DIRNAME/laws/laws.py" arrays 0 120
}
