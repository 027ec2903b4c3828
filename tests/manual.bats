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
