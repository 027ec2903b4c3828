# That the benchmark's figures and verdicts can be believed. No test here depends on a time.

bats_require_minimum_version 1.5.0

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	bench=$BATS_TEST_DIRNAME/bench/run
	unset KUBE_BIN ROWS SCALE RUNS LOGS
}

# with_row FIGURES ARGUMENT...: runs the benchmark on one row that yields these figures
with_row() {
	PYTHONPATH=${bench%/*} python3 -B -c "
import runpy, rows
from measure import *
rows.ROWS = {'row': lambda bench: [$1]}
runpy.run_path('$bench', run_name='__main__')" "${@:2}"
}

# spoil PROGRAM FILTER: a folder of programs, in which that one's output goes through jq
spoil() {
	mkdir spoilt
	printf '#!/bin/sh\n"%s" "$@" | jq -c "%s"\n' "$(type -P "$1")" "$2" > "spoilt/$1"
	chmod +x "spoilt/$1"
}

@test "every program is measured, and only kube-scheduler's figures are skipped" {
	mkdir watched
	for source in "$BATS_TEST_DIRNAME"/../cmd/*.c; do
		program=$(basename "$source" .c)
		printf '#!/bin/sh\n: > "%s"\nexec "%s" "$@"\n' "$PWD/ran-$program" \
			"$(type -P "$program")" > "watched/$program"
	done
	chmod +x watched/*
	CLSCHED_BIN=watched "$bench" --scale 0.002 --runs 1 > out
	for program in watched/*; do [ -e "ran-${program#*/}" ]; done
	[ "$(grep -c ' skipped .*KUBE_BIN' out)" -eq 3 ]
	[[ $(tail -n 1 out) == *', 3 skipped' ]]
}

@test "a ratio over its most or under its least fails the run, but only at full size" {
	run -0 with_row 'ratio("a", Cost(6, 0), Cost(3, 0), "peer", 2), Figure("b", 5, "", "", least=5)'
	[ "${lines[-1]}" = '2 met, 0 missed, 0 skipped' ]
	run -1 with_row 'ratio("a", Cost(7, 0), Cost(3, 0), "peer", 2)'
	[[ $output == *'2.33 x peer'* ]]
	run -1 with_row 'Figure("b", 4, "", "", least=5)'
	run -0 with_row 'Figure("b", 4, "", "", least=5)' --scale 0.5
	[ "${lines[-1]}" = '0 met, 1 missed, 0 skipped' ]
}

@test "a growth that misses by time is judged by instructions" {
	count() { echo "Cost($1, 0, ('awk', 'BEGIN { while (i++ < $2); }'))"; }
	run -0 with_row "bench.growth('a', $(count 1 100000), $(count 99 1000000), 12)"
	[[ $output == *'a: instructions'* ]]
	run -1 with_row "bench.growth('a', $(count 1 100000), $(count 99 3000000), 12)"
}

@test "memory is the peak of the command that is measured" {
	peak() { echo "bench.cost('dd bs=$1 count=1 iflag=fullblock of=/dev/null', Path('/dev/zero')).peak / MIB"; }
	run -0 with_row "Figure('large', $(peak 64M), '', '', least=64), Figure('small', $(peak 1k), '', '', 8)"
	[ "${lines[-1]}" = '2 met, 0 missed, 0 skipped' ]
}

@test "a site's log is replayed, and gives no figure if the waits are not the reference's" {
	mkdir logs
	printf '; MaxProcs: 4\n2 5 0 9 4 -1 -1 4 10 -1 1\n1 0 0 9 2 -1 -1 -1 10 -1 1\n3 6 0 0 1 -1 -1 1 10 -1 1\n' |
		gzip > logs/site.swf.gz
	ROWS=easy LOGS=logs SCALE=0.99 RUNS=1 run -0 "$bench"
	[[ $output == *'site, easy'* && $output != *generated* ]]
	spoil clreplay '.totals.mean_wait += 1'
	CLSCHED_BIN=spoilt run -2 "$bench" --logs logs --runs 1 easy
	[[ $output == *"the mean wait is not the reference's 2.000"* ]]
}

@test "an import that leaves objects out gives no figure" {
	spoil climport '.totals.used -= 1'
	CLSCHED_BIN=spoilt run -2 "$bench" --scale 0.002 --runs 1 dump
	[[ $output == *'objects were left out'* ]]
}

@test "a wrong row, an empty folder or a failing program ends it" {
	run -2 "$bench" quick
	[[ $output == *'no row is named quick'* ]]
	run -2 "$bench" --logs . easy
	ln -s "$(type -P false)" clpack
	CLSCHED_BIN=. run -2 "$bench" --scale 0.002 stages
	[[ $output == *'clpack: status 1'* ]]
}
