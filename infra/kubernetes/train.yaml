# Trains aaf on two GPUs: kubectl create --filename infra/kubernetes/train.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: nightfuse-train-
spec:
  clusterSelector:
    ray.io/cluster: nightfuse
  entrypoint: >-
    nightfuse train s3://cameras/archive s3://fused/models/trained
    --workers 2 --gpus-per-worker 1 --wait 900
