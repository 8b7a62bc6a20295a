# Workers have no disruption budget: one that is stopped hands its job back, and no try is counted.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lunecut-worker
  labels: {app.kubernetes.io/component: worker}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: lunecut
          args: [lunecut, worker]
          # A job starts as many threads as the limit has cores.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 8Gi}
          # On another kind of processor than the image was built on, a worker compiles first.
          startupProbe:
            exec:
              command: [python, /opt/venv/bin/health.py, worker]
            periodSeconds: 20
            timeoutSeconds: 20
            failureThreshold: 45
          # The heartbeat is in the database, so this is patient enough to sit out a failover.
          livenessProbe:
            exec:
              command: [python, /opt/venv/bin/health.py, worker]
            periodSeconds: 60
            timeoutSeconds: 20
            failureThreshold: 10
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: lunecut-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: lunecut-worker}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # A job whose worker is taken away starts again, so wait as long as a job may take.
    scaleDown: {stabilizationWindowSeconds: 3600}
