apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: lunecut
spec:
  # The alerts look for job="lunecut".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: lunecut, app.kubernetes.io/component: api}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: {name: lunecut, key: LUNECUT_METRICS_KEYS}
