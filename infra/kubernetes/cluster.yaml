# One small head that stays, and CPU and GPU workers that exist only while a job needs them.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: nightfuse
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token  # KubeRay keeps the token in a Secret that is named as the cluster is.
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 300
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # Only the driver runs here, so no scene can exhaust its memory.
    template:
      metadata:
        annotations:
          cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      spec:
        securityContext: &unprivileged
          runAsNonRoot: true
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray
            image: nightfuse-cpu
            envFrom: &storage
              - secretRef: {name: nightfuse-storage}
            env:
              - {name: NIGHTFUSE_CONFIG, value: /etc/nightfuse/nightfuse.toml}
              # A stopped job records its finished work, for which Ray's 3 s may be too few.
              - {name: RAY_JOB_STOP_WAIT_TIME_S, value: "30"}
            resources:
              limits: {cpu: "2", memory: 8Gi}
            volumeMounts:
              - {name: settings, mountPath: /etc/nightfuse}
        volumes:
          - name: settings
            configMap: {name: nightfuse}
  workerGroupSpecs:
    - groupName: cpu
      minReplicas: 0
      maxReplicas: 20
      rayStartParams: {}
      template:
        spec:
          securityContext: *unprivileged
          containers:
            - name: ray
              image: nightfuse-cpu
              envFrom: *storage
              resources:
                limits: {cpu: "7", memory: 14Gi, ephemeral-storage: 50Gi}
    - groupName: gpu
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          securityContext: *unprivileged
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: nightfuse-gpu
              envFrom: *storage
              resources:
                limits: {cpu: "4", memory: 16Gi, ephemeral-storage: 50Gi, nvidia.com/gpu: "1"}
