# shellcheck shell=bash
# Completions for programs that are on PATH but not installed: source this file.
for _clsched_main in "$(dirname "${BASH_SOURCE[0]}")"/../cmd/*.c; do
	eval "$("$(basename "$_clsched_main" .c)" --completion bash)"
done
unset _clsched_main
