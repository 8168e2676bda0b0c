# An autoscaling cluster on EC2, for `ray up infra/ray-cluster.yaml`.
# Set the region, MACHINE_IMAGE, both container images and both instance profiles:
# see docs/guides/deploying.md.
cluster_name: nightfuse
max_workers: 24
upscaling_speed: 4.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: nightfuse-cpu:COMMIT
  container_name: nightfuse
  # The launcher copies files into the container, and installs boto3 on the head.
  run_options: [--user=root, "--ulimit=nofile=65536:65536"]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # Only the driver runs here, so no scene can exhaust its memory.
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &machine MACHINE_IMAGE  # Ray's default is from Ubuntu 18.04, too old for CUDA 13.
      IamInstanceProfile: {Name: nightfuse-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3}
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 16}
    node_config:
      InstanceType: c6i.4xlarge
      ImageId: *machine
      InstanceMarketOptions: {MarketType: spot}  # The work of a lost node is done again.
      IamInstanceProfile: {Name: nightfuse-worker}
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    docker:
      worker_image: nightfuse-gpu:COMMIT
    node_config:
      InstanceType: g5.2xlarge
      ImageId: *machine
      IamInstanceProfile: {Name: nightfuse-worker}
      BlockDeviceMappings: *disk

setup_commands: []  # Ray's default would install another Ray.
head_setup_commands:
  - pip install boto3

head_start_ray_commands:
  - ray stop
  - >-
    RAY_JOB_STOP_WAIT_TIME_S=30 ray start --head --port=6379 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
