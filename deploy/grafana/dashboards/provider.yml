apiVersion: 1

providers:
  - name: lunecut
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
