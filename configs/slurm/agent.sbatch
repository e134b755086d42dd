#!/usr/bin/env bash
# Runs eight trials of a W&B sweep, each as a job on one GPU:
#   sbatch agent.sbatch ENTITY/PROJECT/SWEEP_ID
# Submit it from an activated environment, after `wandb login`. With more GPUs, each trial trains on all of them.
#SBATCH --job-name=lightning-hdr-agent
#SBATCH --array=1-8
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=5
#SBATCH --mem=24G
#SBATCH --time=04:00:00
set -eu

exec wandb agent --count 1 "$1"
