# The vector paths against a build without them, on inputs that fill whole vectors.

# A sanitized build has no vector paths, and one for coverage is not optimised.
takes_vector_paths() {
	[ -z "${SANITIZE-}${COVERAGE-}" ] && grep -qw avx2 /proc/cpuinfo
}

setup_file() {
	takes_vector_paths || return 0
	export PORTABLE=$BATS_FILE_TMPDIR
	cd "$BATS_TEST_DIRNAME/.." || return
	# Only the sources that have vector paths are compiled again.
	cp -Rp "$BUILD"/{lib,cmd} "$PORTABLE"
	grep -rlE --include='*.c' 'CL_(VECTORISED|PORTABLE)' lib | while read -r source; do
		rm "$PORTABLE/${source%.c}.o"
	done
	make -s BUILD="$PORTABLE" CPPFLAGS=-DCL_PORTABLE "$PORTABLE"/bin/{clpack,clbackfill,clreplay}
}

setup() {
	takes_vector_paths || skip 'this build, or this processor, takes the portable paths anyway'
	cd "$BATS_TEST_TMPDIR" || return
}

# generate MODULE LINES: what a generator of the benchmark yields, into the file in
generate() {
	PYTHONPATH=$BATS_TEST_DIRNAME/bench python3 -c \
		"import sys, $1; from measure import line_of; sys.stdout.writelines($2)" > in
}

agree() {
	"$@" in > vector
	"$PORTABLE/bin/$1" "${@:2}" in > portable
	grep -q '"placement"' vector
	cmp vector portable
}

@test "only the usual build has vector paths" {
	[ "$(nm "$PORTABLE/bin/clreplay" | grep -c x86_64_v3)" -eq 0 ]
	grep -q 'clang version' "$CLSCHED_BIN/clreplay" || nm "$CLSCHED_BIN/clreplay" | grep x86_64_v3
}

@test "placements" {
	for workload in plain spread distinct; do
		generate pods "map(line_of, pods.records(333, 12000, '$workload'))"
		agree clpack --like kube
		agree clpack --score most-allocated
	done
}

@test "the fewest nodes" {
	generate pods 'map(line_of, pods.records(99, 1500, "distinct"))'
	agree clpack --fewest
}

@test "plans on a full cluster" {
	generate snapshots 'map(line_of, snapshots.plain(snapshots.Size(333, 10000, 10)))'
	agree clbackfill
}

@test "replays on many nodes" {
	generate traces 'map(line_of, traces.rushes(333, 7000))'
	agree clreplay --cycle 'cldrf | clpack'
	agree clreplay --cycle 'clbackfill --depth 1'
}

@test "replays on a pool with a long timeline" {
	generate traces 'traces.swf(3000)'
	awk '!/^;/ { $2 = int($2 / 8); $5 = $8 = int(($8 + 5) / 6) } 1' in > crowded
	mv crowded in
	agree clreplay --cycle clbackfill
	agree clreplay --cycle 'clbackfill --promise'
}
