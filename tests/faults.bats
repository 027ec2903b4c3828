# Every allocation, read and write fails in turn: see support/faults.py.

setup_file() {
	cc -shared -fPIC -O1 -o "$BATS_FILE_TMPDIR/fail.so" "$BATS_TEST_DIRNAME/support/fail.c"
}

setup() {
	[ -z "${SANITIZE-}${COVERAGE-}" ] || skip 'this build has a runtime that allocates for itself'
	cd "$BATS_TEST_TMPDIR" || return
	cp "$EXAMPLES/demo.jsonl" in
}

survives() {
	python3 "$BATS_TEST_DIRNAME/support/faults.py" "$BATS_FILE_TMPDIR/fail.so" "$@"
}

@test "a filter" {
	survives clpack --check --now '2026-03-02 10:00' --timezone Europe/Berlin in
}

@test "compressed and indented input, and compressed output" {
	head -n 2 in | zstd > nodes.zst
	tail -n 1 in | jq . | gzip > jobs.gz
	survives climport -z nodes.zst jobs.gz
}

@test "Kubernetes YAML" {
	cat > in <<- 'EOF'
		apiVersion: v1
		kind: Node
		metadata: {name: n1, labels: {zone: a}}
		status: {allocatable: {cpu: "2", pods: "9"}}
		---
		apiVersion: v1
		kind: Pod
		metadata: {name: p, namespace: d, labels: &labels {zone: a}}
		spec: {nodeSelector: *labels, containers: [{name: c, resources: {requests: {cpu: 1}}}]}
	EOF
	survives climport in
}

@test "tables and logs" {
	printf 'name,submit,duration,cpu\na,0,90,1\n' > jobs.csv
	survives climport --map name=name,submit=submit,duration=duration,requests.cpu=cpu jobs.csv
	printf '; MaxProcs: 4\n1 0 0 9 2 -1 -1 2 10 -1 1 1 1 1 1 1 -1 -1\n' > log.swf
	survives climport log.swf
}

@test "a commit to a state file" {
	sed -n '2p;$p' in | clbind > state
	clpack state > decisions
	survives clbind --state state decisions
}

@test "a replay" {
	survives clreplay --cycle 'clprio --age 1 | clbackfill' in
}

@test "a forecast" {
	survives clwhen in
}

@test "programs that write text" {
	survives clwhy in
	survives clreport in
	survives clplot in
	survives clgen --nodes 2 --count 5
}

@test "memory that runs out below the limit on records names the limit" {
	run bash -c 'ulimit -v 100000; yes "{\"kind\":\"x-other\"}" | climport'
	[ "$status" = 2 ]
	[[ $output == *'out of memory while reading, after '*'the limit is 20000000'* ]]
}
