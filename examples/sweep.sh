#!/usr/bin/env bash
# sweep.sh POLICIES LOG FOLDER [N]
# Run N of a sweep, from 0: one line of POLICIES on one resampling of LOG's days, into FOLDER.
# Every policy meets the same resamplings, so 4 policies and 5 seeds are runs 0 to 19:
#	seq 0 19 | parallel ./sweep.sh policies.txt slurm-sacct.txt runs
#	sbatch --wait --array=0-19 sweep.sh policies.txt slurm-sacct.txt runs
#	clreport runs/*
# Slurm runs a copy of this file, so it refers to nothing beside itself.
#SBATCH --job-name=sweep --ntasks=1 --time=30
set -euo pipefail

run=${4:-${SLURM_ARRAY_TASK_ID:-}}
if (($# < 3 || $# > 4)) || [[ ! $run =~ ^(0|[1-9][0-9]*)$ ]]; then
	echo 'usage: sweep.sh POLICIES LOG FOLDER N, where a Slurm array supplies N' >&2
	exit 2
fi
log=$2 folder=$3

mapfile -t policies < <(grep '[^[:space:]]' "$1")
if ((${#policies[@]} == 0)); then
	echo "sweep.sh: $1: no policies" >&2
	exit 2
fi
policy=${policies[run % ${#policies[@]}]}
seed=$((run / ${#policies[@]} + 1))

# A run that is killed leaves only a hidden file, which FOLDER/* does not take for a result.
name=$(printf '%06d.jsonl.zst' "$run")
mkdir -p "$folder"
clgen --resample --block 1d --seed "$seed" "$log" | clreplay -z --cycle "$policy" > "$folder/.$name"
mv "$folder/.$name" "$folder/$name"
