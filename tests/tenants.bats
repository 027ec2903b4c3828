# Fairness, quotas and limits on seeded random streams.

property() {
	python3 "$BATS_TEST_DIRNAME/support/tenants.py" "$@"
}

@test "cldrf ranks as exact progressive filling does, before or after clpack" {
	property drf 40
}

@test "clpack and clquota fill a tree of quotas without breaking it" {
	property quota 40
}

@test "plans start as early as quotas and limits allow" {
	property plans 40
}

@test "no pipeline breaks a quota, a flavor or a limit" {
	property rules 60
}

@test "a replay of these stages equals one of the real filters" {
	property replay 10
}
