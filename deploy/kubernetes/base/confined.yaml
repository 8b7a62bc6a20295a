# What the API's and the workers' pods share. It meets the `restricted` Pod Security Standard.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # A service called lunecut would otherwise set LUNECUT_* variables.
      enableServiceLinks: false
      # The pod's own first process then reaps the children of a killed job.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lunecut
          image: lunecut
          envFrom:
            - configMapRef: {name: lunecut-settings}
          env:
            # By name, so that a pod without it does not start on a SQLite file of its own.
            - name: LUNECUT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: lunecut, key: LUNECUT_DATABASE_URL}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
