#!/bin/sh
#SBATCH --job-name=tune
#SBATCH --nodes=2 --exclusive --gres=gpu:8
#SBATCH --mem=100G
#SBATCH --time=45

srun ./tune
