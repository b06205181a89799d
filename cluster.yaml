# An AWS cluster: a CPU head, and spot CPU and GPU workers that come and go with the work. See docs/how-to/clusters.md.
# Put your bucket in place of YOUR-BUCKET, create the two instance profiles, and from this folder run:
#     ray up cluster.yaml
cluster_name: concept-orchestrator
max_workers: 6
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false # Idle workers are terminated, so that their disks cost nothing either.
  # Ray's security group admits SSH alone from outside. Reach the dashboard with `ray dashboard cluster.yaml`.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 4}
    node_config:
      InstanceType: m6i.xlarge
      # Ray's default image is too old for torch. One image for all nodes gives them the same Python.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: concept-orchestrator-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, DeleteOnTermination: true}
  cpu:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 8}
    node_config:
      InstanceType: m6i.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *image
      IamInstanceProfile: {Name: concept-orchestrator-worker}
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1, "accelerator_type:A10G": 1} # The type tells the precision before a node is up.
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *image
      IamInstanceProfile: {Name: concept-orchestrator-worker} # Without one, a worker cannot reach S3.
      BlockDeviceMappings: *disk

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

initialization_commands:
  - cloud-init status --wait || true # A new machine's own use of apt must end first.

setup_commands:
  - cd ~/concept-orchestrator && bash scripts/setup.sh prolog && bash scripts/setup.sh python '.[aws]'
  - |
    cat > ~/concept-orchestrator/node.env <<'END'
    export ORCHESTRATOR_RUNS=s3://YOUR-BUCKET/runs
    export ORCHESTRATOR_CACHE=s3://YOUR-BUCKET/cache
    export PATH="$HOME/concept-orchestrator/.venv/bin:$HOME/concept-orchestrator/.tools/bin:$PATH"
    export RAY_USAGE_STATS_ENABLED=0
    . "$HOME/concept-orchestrator/scripts/torch-libraries.sh"
    END
  - grep -qs concept-orchestrator/node.env ~/.bashrc || echo '. ~/concept-orchestrator/node.env' >> ~/.bashrc
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)";
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)"; ray start --address=$RAY_HEAD_IP:6379
