# The cluster, its settings and the nightly schedule: kubectl apply --kustomize infra/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cluster.yaml
  - nightly.yaml
images:  # Where you pushed them, and the commit that both were built from. Never reuse a tag.
  - {name: nightfuse-cpu, newName: nightfuse-cpu, newTag: COMMIT}
  - {name: nightfuse-gpu, newName: nightfuse-gpu, newTag: COMMIT}
configMapGenerator:
  - name: nightfuse
    files: [nightfuse.toml]
    options:
      disableNameSuffixHash: true  # Kustomize would not rename it inside a RayCluster.
