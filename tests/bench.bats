# The form of what the benchmark prints, at a tiny scale. No test here depends on a time.

bats_require_minimum_version 1.5.0

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	bench=$BATS_TEST_DIRNAME/bench/run
	unset KUBE_BIN ROWS SCALE RUNS LOGS PAGE
}

@test "every row prints figures, and only kube-scheduler's are skipped" {
	"$bench" --scale 0.002 --runs 1 > out
	[ "$(sed -n 's/^\([a-z-]*\): .*/\1/p' out | xargs)" = \
		'place easy conservative replay long-log dump stages shapes growth' ]
	figure='^  .+ ([0-9]+\.[0-9]{2}|[0-9]{3,}|-) (x [a-z ]+|MB|MiB) +(at (most|least) [0-9]+ +(met|MISSED|skipped))? +[0-9f]'
	grep '^  ' out | grep -vE "$figure" | diff /dev/null -
	tail -n 1 out | grep -xE '[0-9]+ met, [0-9]+ missed, 3 skipped'
	for source in "$BATS_TEST_DIRNAME"/../cmd/*.c; do
		program=$(basename "$source" .c)
		[ "$program" = clreplay ] || grep -q "^  ${program}[ ,]" out
	done
}

@test "rows are chosen by name, and logs come from a folder" {
	mkdir logs
	printf '; MaxProcs: 4\n2 5 0 9 4 -1 -1 4 10 -1 1\n1 0 0 9 2 -1 -1 -1 10 -1 1\n3 6 0 0 1 -1 -1 1 10 -1 1\n' |
		gzip > logs/site.swf.gz
	ROWS=easy LOGS=logs SCALE=0.99 RUNS=1 "$bench" > out
	[ "$(grep -c '^  ' out)" -eq 1 ]
	grep -E '^  site, easy .* x reference +at most 2 ' out
}

@test "a page gets the figures of the rows that ran, and keeps the rest" {
	mkdir logs
	printf '; MaxProcs: 4\n1 0 0 9 2 -1 -1 2 10 -1 1\n' > logs/site.swf
	manual=$BATS_TEST_DIRNAME/../man/clsched-speed.7
	cp "$manual" page
	run "$bench" --runs 1 --logs logs --page page easy
	[ "$status" -le 1 ]
	grep -A 2 -x '.\\" bench easy' page | grep -E '^\.It site, easy Ta [0-9.]+ x reference'
	diff <(sed '/bench easy/,/^\.El/d' "$manual") <(sed '/bench easy/,/^\.El/d' page)
	run -2 "$bench" --scale 0.5 --page page easy
}

@test "a wrong row, an empty folder or a failing program ends it" {
	run -2 "$bench" quick
	[[ $output == *'no row is named quick'* ]]
	run -2 "$bench" --logs . easy
	ln -s "$(type -P false)" clpack
	CLSCHED_BIN=. run -2 "$bench" --scale 0.002 stages
	[[ $output == *'clpack: status 1'* ]]
}
