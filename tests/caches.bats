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

@test "no bound changes the plans of a deep queue of wide jobs, under limits and quotas" {
	python3 "$BATS_TEST_DIRNAME/laws/laws.py" plans 0 60
}

@test "a replay is the same though the jobs that are too far back to be served sleep" {
	python3 "$BATS_TEST_DIRNAME/laws/laws.py" workflows 0 16
}

@test "no bound on kube-scheduler's scores changes a choice, even of overfull nodes" {
	python3 "$BATS_TEST_DIRNAME/laws/laws.py" scores 0 40
}

@test "folding the queue changes nothing in a replay of arrays and chains" {
	python3 "$BATS_TEST_DIRNAME/laws/laws.py" arrays 0 120
}

# Tenants that have not run yet tie, and so do accounts.
@test "leaving idle tenants unranked changes nothing in a replay under fair share" {
	cd "$BATS_TEST_TMPDIR"
	clgen --nodes 4 --count 600 --tenants 60 --load 1.2 > trace
	for accounts in 0 3 20; do
		jq -nc --argjson n $accounts '(range($n) | {kind: "tenant", name: "a\(.)"}),
			(range(60) | {kind: "tenant", name: "team-\(.)", weight: (1 + . % 2)} +
				if $n > 0 and . % 5 > 0 then {parent: "a\(. % $n)"} else {} end)' > tenants
		for order in '--fair-share 20 --age 1' '--formula "fair_share * wait"' \
			'--fair-share 20 --age 1 --fair-method classic'; do
			set -- --cycle "clprio $order | clbackfill --depth 1" tenants trace
			clreplay "$@" > ours
			"$(dirname "$(command -v clreplay)")/../uncached/bin/clreplay" "$@" | cmp - ours
		done
	done
}
