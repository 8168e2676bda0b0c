# Searches aaf's loss weights: kubectl create --filename infra/kubernetes/tune.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: nightfuse-tune-
spec:
  clusterSelector:
    ray.io/cluster: nightfuse
  # Four trials share each GPU that the cluster has when the search starts.
  entrypoint: >-
    nightfuse tune s3://cameras/archive s3://fused/models/tuned
    --set trials=40 --gpus-per-worker 0.25 --wait 900
