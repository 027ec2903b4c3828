# Completions for programs that are on PATH but not installed: source this file after compinit.
() {
	local program
	for program in ${1:h}/../cmd/*.c(:t:r); do
		functions[_$program]=$($program --completion zsh)
		compdef _$program $program
	done
} ${(%):-%x}
