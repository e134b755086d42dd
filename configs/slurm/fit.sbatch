#!/usr/bin/env bash
# Trains on two nodes with four GPUs each, and goes on in a new job at the time limit:
#   sbatch fit.sbatch --config unmodnet-paper --data.root data/hdr --out runs/paper
# Submit it from an activated environment. Your cluster may also want --partition and --account.
#SBATCH --job-name=lightning-hdr
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=5
#SBATCH --mem=64G
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

srun --kill-on-bad-exit=1 lightning-hdr fit "$@" --config trainer/ddp \
    --trainer.num_nodes "$SLURM_JOB_NUM_NODES" --trainer.devices "$SLURM_NTASKS_PER_NODE"
status=$?

# 143 means that the run saved and stopped at the signal. The same command then resumes it.
if [ "$status" -eq 143 ]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
