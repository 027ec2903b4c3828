# Completions for programs that are on PATH but not installed: source this file.
for main in (status dirname)/../cmd/*.c
    set -l program (basename $main .c)
    $program --completion fish | source
end
