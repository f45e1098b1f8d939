# Workers have no disk and no peers. The StatefulSet is for its stable names: a pod that restarts keeps its partitions.
apiVersion: v1
kind: ConfigMap
metadata:
  name: twinlog
data:
  pipeline.yaml: |
    name: orders
    clusters:
      dc1: { bootstrap: "kafka.dc1.example:9092" }
      dc2: { bootstrap: "kafka.dc2.example:9092" }
    replicate:
      between: [dc1, dc2]
      topics: [".*"]
      groups: [".*"]
    workers:
      instance_id: ${POD_NAME}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: twinlog
spec:
  serviceName: twinlog
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: twinlog }
  template:
    metadata:
      labels: { app: twinlog }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: twinlog
          image: example.invalid/twinlog:0.1.0 # where you pushed the image of the Dockerfile
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          # Passwords, for ${NAME} in the pipeline.
          envFrom:
            - secretRef: { name: twinlog, optional: true }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: pipeline, mountPath: /etc/twinlog, readOnly: true }
      volumes:
        - name: pipeline
          configMap: { name: twinlog }
