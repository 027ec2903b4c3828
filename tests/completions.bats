# The completions, driven through each shell's own machinery.

load support/complete

setup() {
	scripts=$(realpath "${BUILD:-build}")/completions
	cd "$BATS_TEST_TMPDIR" || return
}

@test "every program completes its options in every shell" {
	for program in $(basename -s .c "$BATS_TEST_DIRNAME"/../cmd/*.c); do
		for shell in bash zsh fish; do
			run "complete_in_$shell" "$scripts/$program.$shell" "$program --vers"
			[ "$program $shell $output" = "$program $shell --version" ]
		done
	done
}

@test "an option's words are completed" {
	for shell in bash zsh fish; do
		run "complete_in_$shell" "$scripts/clpack.$shell" 'clpack --like kub'
		[ "$output" = kube ]
		run "complete_in_$shell" "$scripts/clpack.$shell" 'clpack --score=least-a'
		[ "${output#--score=}" = least-allocated ]
	done
}

@test "files are completed as operands, but not as selectors" {
	touch cluster.jsonl
	for shell in zsh fish; do
		run "complete_in_$shell" "$scripts/clpack.$shell" 'clpack clus'
		[ "$output" = cluster.jsonl ]
		run "complete_in_$shell" "$scripts/clpack.$shell" 'clpack --jobs clus'
		[ "$output" != cluster.jsonl ]
	done
}

@test "a checkout's own scripts load the completions" {
	scripts=$BATS_TEST_DIRNAME/../completions
	bash -c '. "$1"; complete -p clpack' - "$scripts/clsched.bash" | grep -q _clpack
	fish -c "source '$scripts/clsched.fish'; complete -C 'clpack --like kub'" | grep -q kube
	zsh -fc 'autoload -U compinit; compinit -Du; . $1; print $functions[$_comps[clpack]]' - "$scripts/clsched.zsh" |
		grep -q -e --bypass
}
