# complete_in_SHELL SCRIPT LINE: what that shell offers at the end of the line, one word a line.

complete_in_bash() (
	# shellcheck disable=SC1090
	source "$1"
	read -ra COMP_WORDS <<< "${2//=/ = }"
	[[ $2 == *' ' ]] && COMP_WORDS+=('')
	COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
	complete -p "${COMP_WORDS[0]}" > /dev/null || return
	"_${COMP_WORDS[0]}" "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	printf '%s\n' "${COMPREPLY[@]}"
)

complete_in_fish() {
	# shellcheck disable=SC2016
	HOME=$BATS_TEST_TMPDIR fish --no-config -c 'source $argv[1]; complete -C $argv[2]' "$1" "$2" | cut -f 1
}

# zsh completes only at a terminal, so this gives the one word that a tab leaves on the line.
complete_in_zsh() {
	local folder
	folder=$(mktemp -d -p "$BATS_TEST_TMPDIR")
	cp "$1" "$folder/_${2%% *}"
	cat > "$folder/.zshrc" <<- 'END'
		fpath=($ZDOTDIR $fpath)
		autoload -Uz compinit && compinit -u -D
		finish() { print -r -- ${${(z)BUFFER}[-1]} > $ZDOTDIR/word; exit }
		zle -N finish && bindkey '^B' finish
		PS1='ready> '
	END
	# shellcheck disable=SC2016
	ZDOTDIR=$folder TERM=xterm timeout 60 zsh -fc '
		zmodload zsh/zpty
		zpty shell zsh -d -i
		zpty -r shell seen "*ready>*"
		zpty -wn shell "$1"$'\''\t\C-b'\''
		while zpty -r shell seen; do :; done' zsh "$2"
	cat "$folder/word"
}
