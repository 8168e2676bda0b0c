# The cluster, its settings and the nightly schedule: kubectl apply --kustomize infra/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cluster.yaml
  - nightly.yaml
images:
  - name: nightfuse
    newName: nightfuse  # Where you pushed the tags cpu and gpu.
configMapGenerator:
  - name: nightfuse
    files: [nightfuse.toml]
    options:
      disableNameSuffixHash: true  # Kustomize would not rename it inside a RayCluster.
