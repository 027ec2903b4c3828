# The manual against the programs. tests/transcript runs its examples.

setup() {
	cd "$BATS_TEST_DIRNAME/.." || return
	programs=$(basename -s .c cmd/*.c)
}

# helped PROGRAM [HEADING]: the long options in --help, or in one part of it
helped() {
	"$1" --help | sed -n "/^${2:-.*}:\$/,/^\$/p" | sed -nE 's/^  (-., |    )--([a-z0-9-]+).*/\2/p' | sort
}

documented() {
	grep -h '^\.It Fl' "$@" | grep -oE '(Fl|,) -[a-z0-9-]+' | sed 's/^[^-]*-//' | sort -u
}

@test "each option of a program is in its page" {
	for program in $programs; do
		comm -23 <(helped "$program" Options) <(documented "man/$program.1") | sed "s/^/$program --/"
	done > "$BATS_TEST_TMPDIR/missing"
	diff /dev/null "$BATS_TEST_TMPDIR/missing"
}

@test "each option in a page is one that the program takes" {
	for program in $programs; do
		comm -13 <(helped "$program") <(documented "man/$program.1") | sed "s/^/$program --/"
	done > "$BATS_TEST_TMPDIR/extra"
	diff /dev/null "$BATS_TEST_TMPDIR/extra"
}

@test "the overview lists exactly the common options" {
	diff <(for program in $programs; do helped "$program" 'Common options'; done | sort -u) \
		<(documented man/clsched.7)
}

@test "the overview lists exactly the programs" {
	diff <(sort <<< "$programs") <(sed -n 's/^\.It Xr \(cl[a-z]*\) 1$/\1/p' man/clsched.7 | sort)
}

@test "each program has a page with an example that is tested" {
	for program in $programs; do
		grep -qxF '.\" test' "man/$program.1" || echo "$program"
	done > "$BATS_TEST_TMPDIR/untested"
	diff /dev/null "$BATS_TEST_TMPDIR/untested"
}

@test "each of our pages that is referred to exists" {
	sed -nE 's/^\.(It )?Xr (cl[a-z]+) ([157]).*/man\/\2.\3/p' man/* | sort -u | xargs ls
}

@test "the overview leads to every other page" {
	for page in man/*.[57]; do
		page=${page#man/}
		[ "$page" = clsched.7 ] || grep -qx "\.It .* Ta Xr ${page%.*} ${page#*.}" man/clsched.7
	done
}

@test "every page names the project in its footer" {
	diff /dev/null <(grep -Lx '\.Os clsched' man/*)
}

@test "one page says what to dump from Kubernetes" {
	[ "$(grep -lE '^kinds=|kubectl get [^ ]+ -A' man/*)" = man/clsched-kube.7 ]
}

# recorded SCHEDULER FAMILIES: that scheduler's transcript, summed over the commands that match
recorded() {
	awk -F ': ' -v families=" ($2) " '
		/^\$ / { counts = $0 ~ families }
		counts && / agree$/ { split($2, n, " "); good[$1] += n[1]; all[$1] += n[3] }
		END { for (what in all) print what " Ta " good[what] " of " all[what] }
	' "tests/cases/$1-recorded.txt" | sort
}

@test "the agreement page has the figures that the recordings give" {
	page=man/clsched-agreement.7
	[ "$(grep -c '^\.\\" recorded ' $page)" -eq "$(grep -c '^\.Bl -column' $page)" ]
	while read -r _ _ scheduler families; do
		diff <(recorded "$scheduler" "$families") <(
			sed -n "/ recorded $scheduler $families\$/,/^\.El/s/^\.It \(.* of .*\) Ta .*/\1/p" $page | sort)
	done < <(grep '^\.\\" recorded ' $page)
}

# Between them, these runs write every key of every program's detail and totals.
runs_with_every_key() {
	cat <<- 'END'
		clbackfill --depth 1 backfill.jsonl
		clbackfill --like slurm slurm-dump.txt
		cp busy.jsonl state; clbind --state state busy.jsonl
		clcheck busy.jsonl
		clpack teams.jsonl | clbind | cldrf; cldrf teams.jsonl
		cledit --drain a busy.jsonl; cledit --request cpu=50% busy.jsonl
		clfeas --count --like kube fit.jsonl
		echo '{"kind":"job","name":"tiny"}' | clfeas --count --jobs @name=tiny fit.jsonl -
		clfrag --plan lessons/mig.jsonl
		clfrag --plan --goal empty kube-dump.json
		clgang racks.jsonl
		clgen --count 2 replay.jsonl
		climport kube-dump.json
		clpack --all fit.jsonl
		clpack --fewest report.jsonl
		clpreempt busy.jsonl
		clprio --fair-share 1 teams.jsonl
		cledit --tenant nlp --set 'flavors=[{"name":"f","quota":{"cpu":1}}]' teams.jsonl | clquota
		echo '{"kind":"limit","name":"none","max_running":0}' | clquota --like slurm fit.jsonl -
		cledit --jobs test --set 'recur={"every":60,"count":2}' replay.jsonl | clreplay
		clroll --upgrade a,b kube-nodes.yaml; clroll --drain a chance.jsonl
		clwhen --backtest --compare --jobs @name slurm-dump.txt; cledit --hold 3 slurm-dump.txt | clwhen
		clgen --nodes 4 --count 200 --load 0.9 | cltune --like slurm
		echo '{"kind":"cluster","cycle":"clprio --like slurm | clbackfill --like slurm","slurm":{"PriorityWeightJobSize":1000}}' > site; ./log.sh site --count 200 --load 1 | clfit --like slurm
		clscale offers.jsonl
		clscale --down kube-dump.json
		clscale offers.jsonl | clbind | cledit --finish web-1,web-2,web-3 | cledit --nodes large-0 --set price=99 | clscale --down
	END
}

@test "clsched(5) lists exactly the keys of each program's detail and totals" {
	cp -R examples/. "$BATS_TEST_TMPDIR"
	sed -n '/^\.\\" keys$/,/^\.El/s/^\.It cl/cl/p' man/clsched.5 | tr -d '",' |
		awk '{ for (i = 5; i <= NF; i++) print $1, $3, $i }' | sort > "$BATS_TEST_TMPDIR/listed"
	cd "$BATS_TEST_TMPDIR"
	runs_with_every_key | bash -e | jq -r '
		if .kind == "summary" then "\(.name) totals \(.totals | keys[])"
		else .kind as $kind | to_entries[] | select(.key | startswith("cl"))
			| "\(.key) \($kind) \(.value | keys[] | select(. != "unmodelled"))" end' |
		sort -u | diff listed -
}

@test "each program takes the common options that clsched(7) lists for it, and refuses the others" {
	local name jobs all check kube kueue slurm rows=0 said
	takes() { "$name" "$@" --help > /dev/null 2>&1 && echo yes || echo no; }
	emulation() {
		local input=fit.jsonl
		[[ $name != clfit && $name != cltune ]] || input='slurm-sacct.txt'
		said=$("$name" --like "$1" "$EXAMPLES/$input" 2>&1 > /dev/null) || said=refused
		case $said in
		refused) echo no ;;
		*"no counterpart"*) echo own ;;
		*"does not emulate"*) echo missing ;;
		*) echo emulates ;;
		esac
	}
	while read -r name jobs all check kube kueue slurm; do
		diff <(echo "$name $jobs $all $check $kube $kueue $slurm") - <<< \
			"$name $(takes --jobs a) $(takes --all) $(takes --check) $(emulation kube) $(emulation kueue) $(emulation slurm)"
		rows=$((rows + 1))
	done < <(sed -nE 's/^\.It (cl\w+) Ta (yes|no)/\1 \2/; T; s/ Ta//gp' "$BATS_TEST_DIRNAME/../man/clsched.7")
	[ "$rows" -eq "$(find "$BATS_TEST_DIRNAME/../cmd" -name '*.c' | wc -l)" ]
}

@test "clsched-kube(7) and the importer's hint give one kubectl command" {
	command=$(sed -nE 's/^kinds=(.kinds)?//p' man/clsched-kube.7 | tr -d '\n')
	climport <<< 'NAME READY AGE' 2>&1 | grep -F "run: kubectl get $command -A -o json"
}
