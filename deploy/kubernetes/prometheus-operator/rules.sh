#!/bin/sh
# Prints the rule files as PrometheusRules. The argument is the name of kube-prometheus-stack's Helm release.
set -eu
for name in recording alerts; do
    cat <<END
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: lunecut-$name
  labels: {release: "${1:-kube-prometheus-stack}"}
spec:
END
    sed 's/^./  &/' "$(dirname "$0")/../../prometheus/$name.yml"
done
