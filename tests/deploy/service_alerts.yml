# Cases for `promtool test rules`. A value is written for each minute: "0+60x30" is 0, 60, 120 and so on.
rule_files: [../../deploy/prometheus/recording.yml, ../../deploy/prometheus/alerts.yml]

tests:
  - name: a busy, healthy service with slow uploads and callers' mistakes raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="lunecut", instance="a"}', values: 1x100}
      - {series: 'lunecut_database_up{instance="a"}', values: 1x100}
      - {series: 'lunecut_requests_total{route="/api/v1/models/{name}/predict", status="200"}', values: 0+1000x100}
      - {series: 'lunecut_requests_total{route="/api/v1/models/{name}/predict", status="422"}', values: 0+500x100}
      - {series: 'lunecut_requests_total{route="/api/v1/models/{name}/predict", status="503"}', values: 0+5x100}
      - {series: 'lunecut_request_duration_seconds_bucket{route="/v2/models/{name}/infer", le="0.25"}', values: 0+995x100}
      - {series: 'lunecut_request_duration_seconds_bucket{route="/v2/models/{name}/infer", le="5.0"}', values: 0+1000x100}
      - {series: 'lunecut_request_duration_seconds_bucket{route="/v2/models/{name}/infer", le="+Inf"}', values: 0+1000x100}
      - {series: 'lunecut_request_duration_seconds_bucket{route="/api/v1/datasets", le="0.25"}', values: 0x100}
      - {series: 'lunecut_request_duration_seconds_bucket{route="/api/v1/datasets", le="5.0"}', values: 0+100x100}
      - {series: 'lunecut_request_duration_seconds_bucket{route="/api/v1/datasets", le="+Inf"}', values: 0+100x100}
      - {series: 'lunecut_jobs_active{kind="edit", status="queued"}', values: 9x100}
      - {series: 'lunecut_jobs_active{kind="edit", status="running"}', values: 0x100}
      - {series: 'lunecut_jobs_active{kind="train", status="running"}', values: 1x100}
      - {series: 'lunecut_jobs_total{kind="train", status="succeeded"}', values: 0x50 1x49}
      - {series: 'lunecut_jobs_total{kind="train", status="failed"}', values: 7x100}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 100m, exp_samples: []}

  - name: one replica stops answering, then both, and then discovery drops them
    interval: 1m
    input_series:
      - {series: 'up{job="lunecut", instance="a"}', values: 1 0x9 stale}
      - {series: 'up{job="lunecut", instance="b"}', values: 1x5 0x4 stale}
    alert_rule_test:
      - {alertname: LunecutReplicaDown, eval_time: 2m}
      - alertname: LunecutReplicaDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: lunecut, instance: a}
            exp_annotations: {summary: a does not answer Prometheus.}
      - {alertname: LunecutDown, eval_time: 4m}
      - {alertname: LunecutReplicaDown, eval_time: 10m}
      - alertname: LunecutDown
        eval_time: 10m
        exp_alerts: &down
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica answers Prometheus.}
      - {alertname: LunecutDown, eval_time: 20m, exp_alerts: *down}

  - name: the database goes and comes back
    interval: 1m
    input_series:
      - {series: 'lunecut_database_up{instance="a"}', values: 1 0 0 0 1}
    alert_rule_test:
      - alertname: LunecutDatabaseDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a cannot reach the database. Only loaded versions answer.}
      - {alertname: LunecutDatabaseDown, eval_time: 4m}

  - name: health checks do not thin out errors
    interval: 1m
    input_series:
      - {series: 'lunecut_requests_total{route="/readyz", status="200"}', values: 0+6000x20}
      - {series: 'lunecut_requests_total{route="/api/v1/jobs", status="200"}', values: 0+45x20}
      - {series: 'lunecut_requests_total{route="/v2/models/{name}/infer", status="500"}', values: 0+15x20}
    alert_rule_test:
      - {alertname: LunecutErrors, eval_time: 4m}
      - alertname: LunecutErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 25% of calls get a 5xx.}

  - name: two predictions in a hundred are slow
    interval: 1m
    input_series:
      - {series: 'lunecut_request_duration_seconds_bucket{route="/api/v1/models/{name}/predict", le="0.25"}', values: 0+98x20}
      - {series: 'lunecut_request_duration_seconds_bucket{route="/api/v1/models/{name}/predict", le="1.0"}', values: 0+100x20}
      - {series: 'lunecut_request_duration_seconds_bucket{route="/api/v1/models/{name}/predict", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: LunecutSlowPredictions, eval_time: 9m}
      - alertname: LunecutSlowPredictions
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over 1% of predictions take more than 250 ms.}

  - name: a job that fails while one replica gives way to two is counted once
    interval: 1m
    input_series:
      - {series: 'lunecut_jobs_total{instance="a", kind="train", status="failed"}', values: 7x4 stale}
      - {series: 'lunecut_jobs_total{instance="b", kind="train", status="failed"}', values: _x6 8x30}
      - {series: 'lunecut_jobs_total{instance="c", kind="train", status="failed"}', values: _x6 8x30}
    alert_rule_test:
      - alertname: LunecutJobFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, kind: train}
            exp_annotations: {summary: "Failed train jobs in 15 minutes: 1. GET /api/v1/jobs gives the reasons."}
      - {alertname: LunecutJobFailed, eval_time: 25m}

  - name: one model's log drops rows for a minute
    interval: 1m
    input_series:
      - {series: 'lunecut_log_dropped_rows_total{model="full"}', values: 0x5 40x30}
      - {series: 'lunecut_log_dropped_rows_total{model="whole"}', values: 0x35}
    alert_rule_test:
      - alertname: LunecutLogDropsRows
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, model: full}
            exp_annotations: {summary: "full: the log or the shadow has dropped rows in the last 15 minutes."}
      - {alertname: LunecutLogDropsRows, eval_time: 25m}

  - name: a job waits for a worker, which then dies with it
    interval: 1m
    input_series:
      - {series: 'lunecut_jobs_active{kind="edit", status="queued"}', values: 1x9 0x90}
      - {series: 'lunecut_jobs_active{kind="edit", status="running"}', values: 0x9 1x90}
      - {series: 'lunecut_jobs_total{kind="edit", status="succeeded"}', values: 3x100}
    alert_rule_test:
      - alertname: LunecutNoWorker
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Jobs are queued and no worker takes them.}
      - {alertname: LunecutNoWorker, eval_time: 11m}
      - {alertname: LunecutJobStuck, eval_time: 71m}
      - alertname: LunecutJobStuck
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A job is running and none has ended for over an hour.}

  - name: a healthy production hides neither staging's errors nor its end
    interval: 1m
    input_series:
      - {series: 'up{job="lunecut", namespace="production"}', values: 1x30}
      - {series: 'up{job="lunecut", namespace="staging"}', values: 1x15 stale}
      - {series: 'lunecut_requests_total{namespace="production", route="/api/v1/jobs", status="200"}', values: 0+9000x30}
      - {series: 'lunecut_requests_total{namespace="staging", route="/api/v1/jobs", status="503"}', values: 0+10x15}
    alert_rule_test:
      - alertname: LunecutErrors
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: staging}
            exp_annotations: {summary: 100% of calls get a 5xx.}
      - alertname: LunecutDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: staging}
            exp_annotations: {summary: No replica answers Prometheus.}
