#!/usr/bin/env bash
# A sweep on a Slurm allocation. See docs/how-to/clusters.md. After `make setup`, from this folder:
#     sbatch --nodes=2 --gpus-per-node=1 slurm.sbatch kandy2 --out /shared/runs/kandy2 --cache /shared/cache
# Before its time runs out the job puts itself back in the queue, and a job that starts again resumes.
#SBATCH --job-name=concept-orchestrator
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=3G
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
trap 'trap "" USR2; echo "The time is nearly over. The sweep goes back into the queue."; scontrol requeue "$SLURM_JOB_ID"' USR1
trap 'echo "Ray has ended on one of the nodes. Its messages are above. Submit the same line again." >&2; exit 1' USR2

# A step would inherit both: it would ask each node for all of the job's GPUs, and lose our variables.
unset SLURM_GPUS
cpus=$SLURM_CPUS_PER_TASK
step=(srun --nodes=1 --ntasks=1 --cpus-per-task="$cpus" --export=ALL)
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")

# Debian gives a host a loopback address under its own name, so the last node looks the head up.
name=$(scontrol --oneliner show node "${nodes[0]}" | sed -E 's/.* NodeAddr=([^ ]+).*/\1/')
head=$("${step[@]}" --nodelist="${nodes[-1]}" getent ahostsv4 "$name" | awk 'NR == 1 {print $1}') || true
if [ -z "$head" ] || { [ "${#nodes[@]}" -gt 1 ] && [[ $head == 127.* ]]; }; then
    echo "${nodes[-1]} cannot reach ${nodes[0]} as $name (${head:-no address}). Its NodeAddr in slurm.conf must lead there." >&2
    exit 2
fi

# Other users share these machines. This job's Ray has a token, a folder and ports of its own.
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_TMPDIR=/tmp/ray-$UID-$SLURM_JOB_ID
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
read -r port client_port < <(python -c 'import socket
print(*(server.getsockname()[1] for server in [socket.create_server(("", 0)) for _ in range(2)]))')
export RAY_AUTH_TOKEN RAY_ADDRESS=$head:$port

# Ray would count the whole machine. It finds the job's GPUs in CUDA_VISIBLE_DEVICES.
store=$((300000000 + cpus * 100000000))
megabytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * cpus))}
ray=(ray start --block --num-cpus="$cpus" --object-store-memory="$store"
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)
if [ $((megabytes * 1048576)) -gt "$store" ]; then
    ray+=(--memory=$((megabytes * 1048576 - store)))
fi
start_ray() {
    { "${step[@]}" --nodelist="$1" "${ray[@]}" "${@:2}" >/dev/null || true; kill -USR2 $$ 2>/dev/null; } &
}
start_ray "${nodes[0]}" --head --node-ip-address="$head" --port="$port" --include-dashboard=false \
    --ray-client-server-port="$client_port"
for node in "${nodes[@]:1}"; do
    start_ray "$node" --address="$RAY_ADDRESS"
done

# In the background, a command lets the traps run. A signal ends `wait` too, and Slurm then ends the job.
run() {
    local status=0
    "$@" &
    wait $! || status=$?
    if kill -0 $! 2>/dev/null; then
        status=0
        wait $! || status=$?
    fi
    return "$status"
}
run python -m orchestrator.cluster.arrival "${#nodes[@]}"

# A --redo belongs to the first start alone: a later one goes on with what that began.
arguments=()
while [ $# -gt 0 ]; do
    if [ "${SLURM_RESTART_COUNT:-0}" -gt 0 ]; then
        case $1 in --redo) shift 2; continue ;; --redo=*) shift; continue ;; esac
    fi
    arguments+=("$1")
    shift
done
run python -m orchestrator.sweep "${arguments[@]}"
