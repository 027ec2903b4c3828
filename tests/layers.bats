# The layers of lib/, first to last. Each may use only itself and those before it.

layers=(base model stream import load check ledger rules place repack stages sched cycle roll edit metrics replay
	search fit tune why when report plot gen cli)

setup() {
	cd "$BATS_TEST_DIRNAME/.." || return
	set -o pipefail
}

# symbols NM-FLAG LAYER...: a line "SYMBOL OBJECT" for each symbol
symbols() {
	local flag=$1 layer
	shift
	for layer; do find "lib/$layer" -name '*.c'; done | sed "s,\(.*\)c$,${BUILD:-build}/\1o," |
		xargs nm -A -g "$flag" | awk '{ print $NF, $1 }'
}

# Fails, showing the lines, if there are any.
none() {
	! grep .
}

@test "every folder of lib is a layer" {
	diff <(printf '%s\n' "${layers[@]}" | sort) <(find lib -mindepth 1 -maxdepth 1 -type d -printf '%P\n' | sort)
}

@test "a layer includes no later one" {
	for i in "${!layers[@]}"; do
		for later in "${layers[@]:i+1}" ..; do
			grep -rnF "#include \"$later/" "lib/${layers[i]}" || true
		done
	done | none
}

@test "a layer links without the later ones, so the verifier shares no placement code" {
	for i in "${!layers[@]}"; do
		symbols --defined-only "${layers[@]:0:i+1}" > "$BATS_TEST_TMPDIR/defined"
		symbols --undefined-only "${layers[i]}" |
			awk 'NR == FNR { known[$1]; next } /^cl_/ && !($1 in known)' "$BATS_TEST_TMPDIR/defined" -
	done | none
}

# stage.h and ordering.h are shared plumbing, not stages.
@test "a stage includes neither the stream nor another stage" {
	{ grep -rnE '#include "(stream|import|load)/' lib/stages || true; } | none
	grep -rE '#include "stages/' lib/stages |
		awk -F '[/.:"]' '{ for (i = 5; $i != "stages"; i++) continue }
			$(i + 1) != $3 && $(i + 1) !~ /^(stage|ordering)$/' | none
}

# YAML is only a syntax, which one format may hold inside another.
@test "an importer includes no other's folder" {
	grep -rE '#include "import/\w+/' lib/import |
		awk -F '[/:"]' '{ for (i = 4; $i != "import"; i++) continue } $(i + 1) != $3 && $(i + 1) != "yaml"' | none
}

@test "only the front end prints, exits or starts processes" {
	symbols --undefined-only "${layers[@]:0:${#layers[@]}-1}" |
		awk '$1 ~ /^(std(out|err)|_*v?[fd]?printf(_chk)?|f?puts|putchar|perror|_?[eE]xit|fork|exec.*|posix_spawnp?|system|popen)$/' |
		none
}

# zone.c sets TZ itself before it asks for local time.
@test "nothing reads the wall clock, the locale or the C library's random numbers" {
	symbols --undefined-only "${layers[@]}" |
		awk '$1 ~ /^(time|gettimeofday|localtime(_r)?|mktime|setlocale|strcoll|s?rand(om)?)$/' |
		awk '$0 !~ /^localtime_r .*\/base\/zone\.o/' | none
}

@test "only stream, import and load use jansson" {
	grep -rlE '#include <jansson|\bjson_t\b' lib cmd | awk '!/^lib\/(stream|import|load)\//' | none
	symbols --undefined-only "${layers[@]}" | awk '/^json_/ && !/lib\/(stream|import|load)\//' | none
}

@test "no name is defined twice, which a static library can hide" {
	symbols --defined-only "${layers[@]}" | cut -d ' ' -f 1 | sort | uniq -d | none
}

@test "no two structs or enums share a name, so a search finds one meaning" {
	grep -rhoE '^(struct|enum) cl_\w+ \{' lib | cut -d ' ' -f 2 | sort | uniq -d | none
}

@test "nothing below sched/ knows which scheduler runs, and a scheduler knows no other" {
	local names
	names=$(find lib/sched -mindepth 1 -maxdepth 1 -printf '%f\n' | paste -sd '|')
	[ -n "$names" ]
	# Only the registry names one, so that adding a scheduler is a folder and a row.
	{ grep -rnE "#include \"sched/|\bcl_($names)_scheduler\b" lib cmd || true; } |
		awk -F '[/:"]' '$2 != "sched" || ($7 == "sched" && $8 != $3)' | none
	{ grep -rnE "\"($names)\"" lib/{check,ledger,rules,place,repack,stages,cycle,cli} || true; } | none
	{ grep -rnE 'str\w*cmp\([^)]*scheduler\w*->(name|title)|scheduler\w*(\([^)]*\))? [!=]= &' lib cmd || true; } | none
}

@test "only config*.c read Slurm's settings by their keys" {
	{ grep -rnE 'cl_slurm_(text|setting|number|item|job_label)\(' lib cmd || true; } |
		awk '!/^lib\/(import\/slurm\/|sched\/slurm\/config[a-z_]*\.c|edit\/|why\/slurm\/)/' | none
}
