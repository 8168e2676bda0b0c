# Fuses what nightfuse.toml names. The pod lives as long as its Ray job, so `Forbid` covers the job.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightfuse-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 14400
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      activeDeadlineSeconds: 79200  # The next night goes on from where this one was stopped.
      backoffLimit: 1  # A second try does only what is left.
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 60
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: submit
              image: nightfuse-cpu
              command: [bash, -euc]
              args:
                - |
                  trap 'ray job stop "$JOB"; exit 143' TERM
                  ray job submit --submission-id "$JOB" -- nightfuse fuse &
                  wait $!
                  # The submitter also exits with 0 when it merely loses sight of the job.
                  ray job status "$JOB" | grep succeeded
              env:
                - name: JOB
                  valueFrom:
                    fieldRef: {fieldPath: metadata.name}
                - {name: RAY_API_SERVER_ADDRESS, value: "http://nightfuse-head-svc:8265"}
                - {name: RAY_AUTH_MODE, value: token}
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: nightfuse, key: auth_token}
              resources:
                limits: {cpu: 500m, memory: 512Mi}
