#!/usr/bin/env bash
# A sweep on a Slurm allocation. See docs/how-to/clusters.md. After `make setup`, from this folder:
#     sbatch --nodes=2 --gpus-per-node=1 slurm.sbatch kandy2 --out /shared/runs/kandy2 --cache /shared/cache
# Before its time runs out the job puts itself back in the queue, and a job that starts again resumes.
#SBATCH --job-name=concept-orchestrator
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --open-mode=append
set -euo pipefail

checkout=${ORCHESTRATOR_CHECKOUT:-$SLURM_SUBMIT_DIR}
export PATH="$checkout/.venv/bin:$checkout/.tools/bin:$PATH"
. "$checkout/scripts/torch-libraries.sh"

if [ "${SLURM_RESTART_COUNT:-0}" -gt "${ORCHESTRATOR_RESTARTS:-20}" ]; then
    echo "This job has started ${SLURM_RESTART_COUNT} times. Give it more --time, or set ORCHESTRATOR_RESTARTS." >&2
    exit 2
fi
trap 'echo "The time is nearly over. The sweep goes back into the queue."; scontrol requeue "$SLURM_JOB_ID"' USR1

# Other users share these machines. This job's Ray has a token, a folder and ports of its own.
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_TMPDIR=/tmp/ray-$UID-$SLURM_JOB_ID
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
port=$(python -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])')
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
head=$(getent ahostsv4 "${nodes[0]}" | awk 'NR == 1 {print $1}')
export RAY_AUTH_TOKEN RAY_ADDRESS=$head:$port

# Ray would count the whole machine. It finds the job's GPUs in CUDA_VISIBLE_DEVICES.
cpus=$SLURM_CPUS_PER_TASK
step=(srun --nodes=1 --ntasks=1 --cpus-per-task="$cpus")
ray=(ray start --block --num-cpus="$cpus" --object-store-memory=$((300000000 + cpus * 100000000))
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)
"${step[@]}" --nodelist="${nodes[0]}" "${ray[@]}" --head --node-ip-address="$head" --port="$port" \
    --include-dashboard=false >/dev/null &
for node in "${nodes[@]:1}"; do
    "${step[@]}" --nodelist="$node" "${ray[@]}" --address="$RAY_ADDRESS" >/dev/null &
done
python -m orchestrator.cluster.arrival "${#nodes[@]}"

# A --redo belongs to the first start alone: a later one goes on with what that began.
arguments=()
while [ $# -gt 0 ]; do
    if [ "${SLURM_RESTART_COUNT:-0}" -gt 0 ]; then
        case $1 in --redo) shift 2; continue ;; --redo=*) shift; continue ;; esac
    fi
    arguments+=("$1")
    shift
done
python -m orchestrator.sweep "${arguments[@]}" &
sweep=$!
status=0
wait "$sweep" || status=$?
# A signal ends `wait` too. Slurm then ends the job.
if kill -0 "$sweep" 2>/dev/null; then
    status=0
    wait "$sweep" || status=$?
fi
exit "$status"
