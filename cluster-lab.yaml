# A lab's own machines, which you can reach by SSH. See docs/how-to/clusters.md.
# Put in your addresses, user and key, and in place of /mnt/shared a folder that every machine mounts or an
# s3:// path. Then, from this folder:
#     ray up cluster-lab.yaml
cluster_name: concept-orchestrator-lab

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: YOUR-USER
  ssh_private_key: ~/.ssh/concept-orchestrator # It is copied to the head, so make a key for this purpose.

# Not the whole checkout: Ray would read all of .venv and runs/ to hash them.
file_mounts:
  ~/concept-orchestrator/datagen: datagen
  ~/concept-orchestrator/trainables: trainables
  ~/concept-orchestrator/orchestrator: orchestrator
  ~/concept-orchestrator/search_spaces: search_spaces
  ~/concept-orchestrator/scripts: scripts
  ~/concept-orchestrator/pyproject.toml: pyproject.toml
  ~/concept-orchestrator/requirements.lock: requirements.lock
  ~/concept-orchestrator/README.md: README.md
rsync_exclude: [__pycache__]

setup_commands:
  - cd ~/concept-orchestrator && bash scripts/setup.sh prolog && bash scripts/setup.sh python '.[aws]'
  - |
    cat > ~/concept-orchestrator/node.env <<'END'
    export ORCHESTRATOR_RUNS=/mnt/shared/runs
    export ORCHESTRATOR_CACHE=/mnt/shared/cache
    export PATH="$HOME/concept-orchestrator/.venv/bin:$HOME/concept-orchestrator/.tools/bin:$PATH"
    export RAY_USAGE_STATS_ENABLED=0
    . "$HOME/concept-orchestrator/scripts/torch-libraries.sh"
    END
  - grep -qs concept-orchestrator/node.env ~/.bashrc || echo '. ~/concept-orchestrator/node.env' >> ~/.bashrc

# With the second version of Ray's autoscaler, some of a fixed list of machines never join.
# The head takes the address that SSH reached it at. Ray would take that of its default route, or loopback.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)"; RAY_enable_autoscaler_v2=0
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
    --node-ip-address=$(echo $SSH_CONNECTION | cut -d' ' -f3)

worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)"; ray start --address=$RAY_HEAD_IP:6379
