# Seeded property tests. For more seeds: python3 tests/laws/laws.py cycles 1000 5000

law() {
	python3 "$BATS_TEST_DIRNAME/laws/laws.py" "$@"
}

@test "random pipelines keep the stream, the rules and their bytes, and give reasons" {
	law cycles 0 60
}

@test "clcheck objects wherever a refused job is forced to go" {
	law refusals 0 40
}

@test "planned moves can be made, and gain what they promise" {
	law moves 0 80
}

@test "a replay keeps the rules, and decides as its stages do as real filters" {
	law replays 0 15
}

@test "no program says yes about something that is unmodelled, and each says its verdict" {
	law promises 0 6
}

@test "clwhy, the stage and a replay agree under every --like" {
	law agreement 0 90
}
