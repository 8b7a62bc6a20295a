# Needs a Postgres, the secret `lunecut`, and an overlay that names your image. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [api.yaml, worker.yaml]

labels:
  - pairs: {app.kubernetes.io/name: lunecut}
    includeSelectors: true

patches:
  - path: confined.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/component}

# Any setting may be merged in. The name gets a hash, so a change rolls the pods.
configMapGenerator:
  - name: lunecut-settings
    literals:
      # A pod that is told to stop goes on answering until every node has stopped sending to it.
      - LUNECUT_SHUTDOWN_NOTICE_SECONDS=10
