# shellcheck shell=bash disable=SC2016
# Short views of a stream, for the transcripts under tests/cases.

prelude='
def state: .state // (if .placement or .node then "running" else "queued" end);
def nodes: [.placement[]?.node // .node // empty] | unique;
def tasks: [.placement[]? | .tasks // 1] | add;
def jobs: inputs | select(.kind == "job");
def word: if . == null or . == [] then "-" elif type == "array" then map(tostring) | join(",") else tostring end;
'

# pick PATTERN EXPRESSION...: a line for each job whose whole name matches
pick() {
	local pattern=$1 row=.name
	shift
	for each; do row+=", ($each)"; done
	jq -nr --arg pattern "^($pattern)\$" "$prelude jobs | select(.name | test(\$pattern)) | [$row] | map(word) | join(\" \")"
}

# names STATE: the jobs in that state
names() { jq -nr --arg want "$1" "$prelude"'[jobs | select(state == $want) | .name] | word'; }

# tally STATE EXPRESSION: how many jobs in that state have each value
tally() {
	jq -nr --arg want "$1" "$prelude [jobs | select(state == \$want) | $2 | word]"' |
		group_by(.) | map("\(.[0])=\(length)") | word'
}

# count STATE
count() { jq -n --arg want "$1" "$prelude"'[jobs | select(state == $want) | 1] | length'; }

# total STAGE EXPRESSION: from that stage's totals
total() { jq -cS --arg stage "$1" "select(.kind == \"summary\" and .name == \$stage) | .totals | $2"; }

# losses: a line for each entry of any record's "unmodelled"
losses() { jq -r '"\(.name // .kind): \(.unmodelled[]?)"'; }
