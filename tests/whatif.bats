# Preemption, edits and remedies on seeded random streams.

property() {
	python3 "$BATS_TEST_DIRNAME/support/whatif.py" "$@"
}

@test "clpreempt's victims cost no more than the cheapest set that makes room" {
	property cheapest 60
}

@test "clpreempt finds victims whenever fair shares and quotas allow any" {
	property shares 100
}

@test "preemptors start, reruns evict nobody new, and cycles settle" {
	property settles 25
}

@test "every remedy of clwhy works through cledit and clpack" {
	property remedies 15
}

@test "cledit leaves a stream that keeps the rules" {
	property edits 30
}
