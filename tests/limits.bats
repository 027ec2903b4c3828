# Input past each limit is refused, by the limit's name, in 500 MB of address space.
# Most inputs here are endless, so a refusal that read them through would never come.

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# refuses WORDS [COMMAND]...: given standard input, it ends with status 2 and says the words
refuses() {
	local words=$1 status=0
	shift
	(
		[ -n "${SANITIZE-}" ] || ulimit -v 500000
		exec "${@:-climport}"
	) > out 2> err || status=$?
	cat err
	[ "$status" -eq 2 ] && [ ! -s out ] && grep -qF -- "$words" err
}

# endless HEAD TEXT: the head, then the text over and over on one line
endless() {
	printf '%b' "$1"
	yes -- "$2" | tr -d '\n'
}

# lines HEAD LINE: the head, then the line over and over
lines() {
	printf '%b' "$1"
	yes -- "$2"
}

# many FORMAT: 21 lines, each with its number
many() {
	seq -f "$1" 21
}

@test "a line, in each format" {
	endless '{"kind":"job","name":"' xxxxxxxx | refuses '16 MiB'
	endless 'apiVersion: v1\nkind: ' xxxxxxxx | refuses '16 MiB'
	endless '; MaxProcs: 4\n1 0 0 9 2 -1 -1 2 10 -1 1 1 1 1 1 1 -1 -1\n' 11111111 | refuses '16 MiB'
	endless 'name,submit,duration,cpu\n' xxxxxxxx | refuses '16 MiB'
	endless 'NodeName=n CPUs=1 Comment=' xxxxxxxx | refuses '16 MiB'
}

@test "an item that runs over many lines" {
	lines '{"kind":"job","name":"j","x-a":[\n' '1234567,' | refuses '16 MiB'
	lines '{"apiVersion":"v1","items":[{"kind":"Pod","spec":[\n' '1234567,' | refuses '16 MiB'
	lines 'apiVersion: v1\nkind: Pod\nspec:\n' '- 1' | refuses '16 MiB'
	lines 'name,submit,duration,cpu\na,0,1,1\n"' xxxxxxxx | refuses '16 MiB'
	lines '' 'Warning: again' | refuses '16 MiB'
}

@test "rows of a table, which is read whole" {
	lines 'name,duration\n' a,1 | refuses 'limit of 1000,' climport --max-records 1000
}

@test "depth" {
	endless '{"kind":"job","name":"j","x-a":' '[' | refuses 'limit of 64'
	endless '{"apiVersion":"v1","items":[' '{"a":' | refuses 'limit of 64'
	endless 'apiVersion: v1\nkind: Pod\nspec: ' '[' | refuses 'limit of 64'
}

@test "copies, tasks, replicas, arrays and host lists" {
	echo '{"kind":"node","name":"n","copies":1000001}' | refuses 1000000
	echo '{"kind":"job","name":"j","tasks":1000001}' | refuses 1000000
	echo '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"d"},"spec":{"replicas":1000001,"template":{"spec":{"containers":[]}}}}' |
		refuses 1000000
	echo 'JobId=7 ArrayJobId=7 ArrayTaskId=0-1000001 JobState=PENDING NumCPUs=1' | refuses 1000000
	echo 'NodeName=n[1-1000][1-1000][1-1000] CPUs=1' | refuses 1000000 climport --strict
	echo '{"kind":"job","name":"j"}' | refuses 1000000 cledit --submit j --copies 1000001
}

@test "resource names" {
	seq -f '{"kind":"node","name":"n%.0f","capacity":{"rX":1}}' inf |
		sed -E 's/n([0-9]+)(.*)X/n\1\2\1/' | refuses 4096
}

@test "cluster records that each add to the last" {
	seq -f '{"kind":"cluster","unmodelled":["u%.0f"]}' inf | refuses 'limit of 10000000 entries'
}

@test "records that a few lines expand to" {
	many '{"kind":"job","name":"j%g","copies":1000000}' | refuses --max-records
	many '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"d%g"},"spec":{"replicas":1000000,"template":{"spec":{"containers":[{}]}}}}' |
		refuses 'limit of 1000000 pods'
	refuses 20000000 clgen --count 20000001 < /dev/null
}

@test "compression bombs" {
	for pack in zstd gzip; do
		$pack -1 < /dev/zero | refuses 'not text'
		endless '{"kind":"job","name":"' xxxxxxxx | $pack -1 | refuses '16 MiB'
		lines '' '' | $pack -1 | refuses '16 MiB'
		lines '{"kind":"job","name":"j"}\n' '        ' | $pack -1 | refuses '16 MiB'
		lines '' '{"kind":"job","name":"j"}' | $pack -1 | refuses '"j"'
		lines '; MaxProcs: 4\n' '; a comment' | $pack -1 | refuses --max-input climport --max-input 20M
	done
}

@test "a zstd frame that declares 17 GiB" {
	printf '\x28\xb5\x2f\xfd\xc0\x00\x00\x00\x00\x40\x04\x00\x00\x00\x08\x00\x00{' | refuses --max-input
}

@test "YAML aliases" {
	{
		printf 'apiVersion: v1\na0: &a0 {x: 1}\n'
		for i in {1..30}; do echo "a$i: &a$i [*a$((i - 1)), *a$((i - 1)), *a$((i - 1))]"; done
	} | refuses '16 MiB'
	lines "apiVersion: v1\nbig: &big $(printf '%0100000d' 0)x\nitems:\n" \
		'- {apiVersion: v1, kind: Secret, data: *big}' | refuses 'aliases expand past the limit'
}
