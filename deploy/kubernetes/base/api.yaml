apiVersion: apps/v1
kind: Deployment
metadata:
  name: lunecut-api
  labels: {app.kubernetes.io/component: api}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
    spec:
      # The notice, and then up to 25 seconds for requests to drain.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: api}
      containers:
        - name: lunecut
          # Not `command`, which would skip the image's entry point.
          args: [lunecut, serve, --host, 0.0.0.0, --no-jobs]
          env:
            - name: LUNECUT_API_KEYS
              valueFrom:
                secretKeyRef: {name: lunecut, key: LUNECUT_API_KEYS}
            - name: LUNECUT_METRICS_KEYS
              valueFrom:
                secretKeyRef: {name: lunecut, key: LUNECUT_METRICS_KEYS, optional: true}
            - name: LUNECUT_PREDICT_KEYS
              valueFrom:
                secretKeyRef: {name: lunecut, key: LUNECUT_PREDICT_KEYS, optional: true}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          # A start may wait for a migration.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          # Neither fails while the database is down, since loaded versions still answer.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: lunecut
spec:
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lunecut-api
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: api}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: lunecut-api
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: lunecut-api}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
