apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: lunecut
  # kube-prometheus-stack reads only monitors that bear the name of its Helm release.
  labels: {release: kube-prometheus-stack}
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
