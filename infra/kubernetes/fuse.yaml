# Fuses now what nightfuse.toml names: kubectl create --filename infra/kubernetes/fuse.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: nightfuse-fuse-
spec:
  clusterSelector:
    ray.io/cluster: nightfuse
  entrypoint: nightfuse fuse
