# kubectl-clsched and sclsched, against the commands in support/mocks.

bats_require_minimum_version 1.5.0

setup() {
	PATH=$BATS_TEST_DIRNAME/support/mocks:$PATH
	cd "$BATS_TEST_TMPDIR" || return
	mkdir scratch
	export TMPDIR=$PWD/scratch CLUSTER=$EXAMPLES/kube-dump.json
	[[ $BATS_TEST_DESCRIPTION != sclsched* ]] || CLUSTER=$BATS_TEST_DIRNAME/data/slurm/samples
}

teardown() {
	[ -z "$(ls scratch)" ]
}

# A pod that fits, in that namespace.
manifest() {
	echo "{apiVersion: v1, kind: Pod, metadata: {name: new, namespace: $1}, spec: {containers: [{name: c}]}}" |
		sed 's/^/--- /'
}

@test "kubectl clsched only reads, in the context that it is given, and says what the cluster lacks" {
	run -1 kubectl-clsched why --job etl --context test --check
	[[ $output = *'Pod ml/etl-0 waits'* ]]
	run -1 grep -vE '^--context test (api-resources|get) ' calls
	kubectl-clsched dump > saved
	[ "$(jq -s '.[-1] | .unread == [] and (.absent | index("workloads.kueue.x-k8s.io") != null)' saved)" = true ]
	climport --strict saved > /dev/null
}

@test "kubectl clsched: an unread kind keeps from a yes the answers that depend on it" {
	manifest ml | kubectl-clsched pack - --jobs @name=ml/new --check > /dev/null
	export FORBIDDEN=resourcequotas
	run -3 kubectl-clsched pack <(manifest ml) --jobs @name=ml/new --check
	[[ $output = *'resourcequotas outside namespace shop could not be read'* ]]
	run -0 kubectl-clsched pack <(manifest shop) --jobs @name=shop/new --check
	kubectl-clsched import > records
	run -3 clpack records <(manifest ml) --jobs @name=ml/new --check
}

@test "kubectl clsched takes -n, --namespace and -A as kubectl does" {
	for option in '-n ml' '--namespace ml' --namespace=ml; do
		# shellcheck disable=SC2086
		manifest '""' | kubectl-clsched $option import - -A | grep -q '"name":"ml/new"'
	done
}

@test "kubectl clsched and sclsched find the programs from a link" {
	ln -s "$(command -v kubectl-clsched)" "$(command -v sclsched)" .
	./kubectl-clsched why | grep -q 'Pod ml/etl-0 waits'
	./sclsched why --help | grep -q clwhy
}

@test "kubectl clsched: without the budgets, no node is sure to be emptied" {
	kubectl-clsched why --node gpu-1 --check > /dev/null
	FORBIDDEN=poddisruptionbudgets.policy run -3 kubectl-clsched why --node gpu-1 --check
}

@test "kubectl clsched: without all pods, or with an API down, nothing is sure" {
	FORBIDDEN=pods run -3 kubectl-clsched why --check
	BROKEN=kueue.x-k8s.io run -3 kubectl-clsched why --check
	[[ $output = *'workloads.kueue.x-k8s.io, '*' could not be read'* ]]
	BROKEN=metrics.k8s.io run -1 kubectl-clsched why --check
}

@test "kubectl clsched: bad usage and an unreachable cluster are status 2, and help reads nothing" {
	run -2 kubectl-clsched
	run -2 kubectl-clsched whyy
	run -2 kubectl-clsched dump -o yaml
	run -0 kubectl-clsched why --help
	run -0 kubectl-clsched dump --help
	[ ! -e calls ]
	CLUSTER=none run -2 kubectl-clsched why
	[[ $output = *'connection to the server was refused' ]]
}

@test "sclsched only shows, and its times carry their zone" {
	run -1 sclsched why --job 14 --check
	[[ $output = *'scontrol update JobId=14 '* ]]
	run -1 grep -vE '^(scontrol( -[ad])*|sacctmgr -P) show .*%z$|^sshare ' calls
	[ "$(sclsched import --timezone -05:00 | jq 'select(.name == "14").submit')" = "$(date -d 2025-03-03T14:05:43+01:00 +%s)" ]
}

@test "sclsched: what may not be read is said, and leaves nothing sure" {
	FORBIDDEN=qos sclsched dump | grep -qx '# Not read: sacctmgr -P show qos: Access/permission denied'
	FORBIDDEN=qos run -3 sclsched why --job 14 --check
	[[ $output = *'any answer here may be wrong: '*'not read: sacctmgr -P show qos'* ]]
}

@test "sclsched: PrivateData hides jobs from all but operators" {
	id() { echo 1001; }
	export -f id
	SETTING='PrivateData = events,jobs' sclsched dump | grep -qx '# Not read: what PrivateData=jobs hides'
}

@test "sclsched: a cluster with no accounting is whole without it" {
	export SETTING='AccountingStorageType = (null)'
	sclsched dump > saved
	grep -qx '# Absent: accounting' saved
	run -1 grep -e ^sacct -e 'Not read' calls saved
	run -2 sclsched replay
	sclsched when 2>&1 > /dev/null | grep -q 'so this is the plan'
}

@test "sclsched: a replay reads the log in place of the queue, and a forecast reads both" {
	sclsched --days 7 replay --summary > /dev/null
	grep -q '^sacct .* now-7days' calls
	run -1 grep 'show jobs' calls
	sclsched when > /dev/null
	grep -q 'now-30days' calls
	grep -q 'show jobs' calls
}

@test "sclsched: bad usage and an unreachable cluster are status 2" {
	run -2 sclsched --days x why
	run -2 sclsched whyy
	run -2 sclsched dump --days 7
	CLUSTER=none run -2 sclsched why
	[[ $output = *'Unable to contact slurm controller' ]]
}
