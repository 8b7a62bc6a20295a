# Installs are told apart by the label `namespace`. With only one install, it may be absent.
groups:
  - name: lunecut-service
    rules:
      # A stopped replica drops out of service discovery, so an install is known by having been seen in the last day.
      - alert: LunecutDown
        expr: >-
          max by (namespace) (max_over_time(up{job="lunecut"}[1d])) unless on (namespace) up{job="lunecut"} == 1
          or absent(max_over_time(up{job="lunecut"}[1d]))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica answers Prometheus.

      - alert: LunecutReplicaDown
        expr: up{job="lunecut"} == 0 and on (namespace) up{job="lunecut"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."

      - alert: LunecutDatabaseDown
        expr: lunecut_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database. Only loaded versions answer."

      - alert: LunecutErrors
        expr: >-
          sum by (namespace) (rate(lunecut_requests_total{route=~"/api/.*|/v2/models/.*", status=~"5.."}[5m]))
          / sum by (namespace) (rate(lunecut_requests_total{route=~"/api/.*|/v2/models/.*"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls get a 5xx."

      # Other routes are slow by design: they take uploads, or wait for a job.
      - alert: LunecutSlowPredictions
        expr: >-
          histogram_quantile(
            0.99,
            sum by (namespace, le) (rate(lunecut_request_duration_seconds_bucket{route=~".*/(predict|infer)"}[5m]))
          ) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of predictions take more than 250 ms.

  # Every replica reports the same job figures, read from the database, so they are never summed over replicas.
  - name: lunecut-jobs
    rules:
      - alert: LunecutJobFailed
        expr: >-
          max by (namespace, kind) (lunecut_jobs_total{status="failed"})
          - min by (namespace, kind) (min_over_time(lunecut_jobs_total{status="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Failed {{ $labels.kind }} jobs in 15 minutes: {{ $value }}. GET /api/v1/jobs gives the reasons."

      - alert: LunecutLogDropsRows
        expr: sum by (namespace, model) (increase(lunecut_log_dropped_rows_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }}: the log or the shadow has dropped rows in the last 15 minutes."

      - alert: LunecutNoWorker
        expr: >-
          max by (namespace) (lunecut_jobs_active{status="queued"}) > 0
          and max by (namespace) (lunecut_jobs_active{status="running"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs are queued and no worker takes them.

      # Keep `for` above LUNECUT_JOB_SECONDS, by which a live worker would have ended the job.
      - alert: LunecutJobStuck
        expr: >-
          max by (namespace) (lunecut_jobs_active{status="running"}) > 0
          unless max by (namespace) (increase(lunecut_jobs_total[5m])) > 0
        for: 65m
        labels: {severity: warning}
        annotations:
          summary: A job is running and none has ended for over an hour.

  # Each needs enough rows that chance alone stays well below its threshold.
  - name: lunecut-data
    rules:
      # The rows of a refused request reach none of the other figures.
      - alert: LunecutRefusedPredictions
        expr: sum by (namespace, model) (increase(lunecut_refused_predictions_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }}: callers keep sending rows that it refuses."

      - alert: LunecutScoreDrift
        expr: >-
          max by (namespace, model, version) (signal:lunecut_drift:ratio1h{signal!="points"}) > 0.2
          and version:lunecut_rows:increase1h >= 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.model }} version {{ $labels.version }}:
            its answers are spread otherwise than in training, with a drift of {{ $value | printf "%.2f" }}.

      - alert: LunecutFeatureDrift
        expr: >-
          signal:lunecut_moved:points1h
          and signal:lunecut_drift:ratio1h > 0.2
          and on (namespace, model, version) version:lunecut_rows:increase1h >= 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.model }} version {{ $labels.version }}:
            {{ $labels.name }} has drifted, and moves the answers by about {{ $value | printf "%.1f" }} points.

      # Some features always have gaps, so this is about a rise. One that had none has no earlier series.
      - alert: LunecutMissingValues
        expr: >-
          (
            feature:lunecut_missing_values:ratio1h
            - on (namespace, model, feature) group_left feature:lunecut_earlier_missing_values:ratio1d
            or feature:lunecut_missing_values:ratio1h
          ) > 0.1
          and on (namespace, model, version) version:lunecut_rows:increase1h >= 500
          and on (namespace, model) model:lunecut_earlier_rows:increase1d >= 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.model }} version {{ $labels.version }}:
            {{ $labels.feature }} is missing more often than the day before.

      # A column of many categories always brings some new ones, and the version knows how many to expect.
      - alert: LunecutUnseenCategories
        expr: >-
          feature:lunecut_unseen_categories:ratio1h > 0.1
          unless feature:lunecut_unseen_categories:ratio1h
          - max by (namespace, model, version, feature) (lunecut_drift_training_unseen_ratio) <= 0.1
          and on (namespace, model, version) version:lunecut_rows:increase1h >= 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.model }} version {{ $labels.version }}:
            {{ $labels.feature }} has a category new to the model in {{ $value | humanizePercentage }} of rows.

      - alert: LunecutOutOfRange
        expr: >-
          feature:lunecut_out_of_range_values:ratio1h > 0.1
          and on (namespace, model, version) version:lunecut_rows:increase1h >= 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.model }} version {{ $labels.version }}:
            {{ $labels.feature }} is outside its training range in {{ $value | humanizePercentage }} of rows.
