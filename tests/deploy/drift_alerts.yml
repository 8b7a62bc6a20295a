# Cases for `promtool test rules`. A value is written for each minute: "0+60x30" is 0, 60, 120 and so on.
rule_files: [../../deploy/prometheus/recording.yml, ../../deploy/prometheus/alerts.yml]

tests:
  - name: step shares have moved, on two replicas together
    interval: 1m
    input_series:
      - {series: 'lunecut_step_rows_total{model="moved", version="1", step="0", instance="a"}', values: 0+100x90}
      - {series: 'lunecut_step_training_ratio{model="moved", version="1", step="0", instance="a"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="moved", version="1", step="1", instance="a"}', values: 0+0x90}
      - {series: 'lunecut_step_training_ratio{model="moved", version="1", step="1", instance="a"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="moved", version="1", step="0", instance="b"}', values: 0+60x90}
      - {series: 'lunecut_step_training_ratio{model="moved", version="1", step="0", instance="b"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="moved", version="1", step="1", instance="b"}', values: 0+40x90}
      - {series: 'lunecut_step_training_ratio{model="moved", version="1", step="1", instance="b"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="steady", version="1", step="0"}', values: 0+55x90}
      - {series: 'lunecut_step_training_ratio{model="steady", version="1", step="0"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="steady", version="1", step="1"}', values: 0+45x90}
      - {series: 'lunecut_step_training_ratio{model="steady", version="1", step="1"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="quiet", version="1", step="0"}', values: 0+5x90}
      - {series: 'lunecut_step_training_ratio{model="quiet", version="1", step="0"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="quiet", version="1", step="1"}', values: 0+0x90}
      - {series: 'lunecut_step_training_ratio{model="quiet", version="1", step="1"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="idle", version="1", step="0"}', values: 0+0x90}
      - {series: 'lunecut_step_training_ratio{model="idle", version="1", step="0"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="idle", version="1", step="1"}', values: 0+0x90}
      - {series: 'lunecut_step_training_ratio{model="idle", version="1", step="1"}', values: 0.5x90}
    alert_rule_test:
      - {alertname: LunecutStepDrift, eval_time: 10m}
      - alertname: LunecutStepDrift
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, model: moved, version: "1"}
            exp_annotations: {summary: "moved version 1: 30% of rows go to other steps than in training."}

  - name: a long list needs more rows
    interval: 1m
    input_series:
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="0"}', values: 0+9x90}
      - {series: 'lunecut_step_training_ratio{model="long", version="1", step="0"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="1"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="2"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="3"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="4"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="5"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="6"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="7"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="8"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="9"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="10"}', values: 0x90}
      - {series: 'lunecut_step_rows_total{model="long", version="1", step="11"}', values: 0x90}
    alert_rule_test:
      - {alertname: LunecutStepDrift, eval_time: 80m}
    promql_expr_test:
      - expr: count(version:lunecut_step_drift:ratio1h > 0.2 and version:lunecut_rows:increase1h >= 500)
        eval_time: 80m
        exp_samples: [{labels: "{}", value: 1}]

  - name: new categories and numbers out of range, where there are enough of them
    interval: 1m
    input_series:
      - {series: 'lunecut_step_rows_total{model="busy", version="1", step="0"}', values: 0+100x90}
      - {series: 'lunecut_step_rows_total{model="quiet", version="1", step="0"}', values: 0+5x90}
      - {series: 'lunecut_unseen_categories_total{model="busy", version="1", feature="plan"}', values: 0+25x90}
      - {series: 'lunecut_unseen_categories_total{model="busy", version="1", feature="city"}', values: 0+5x90}
      - {series: 'lunecut_unseen_categories_total{model="quiet", version="1", feature="plan"}', values: 0+5x90}
      - {series: 'lunecut_out_of_range_values_total{model="busy", version="1", feature="age"}', values: 0+50x90}
      - {series: 'lunecut_out_of_range_values_total{model="busy", version="1", feature="height"}', values: 0+5x90}
      - {series: 'lunecut_out_of_range_values_total{model="quiet", version="1", feature="age"}', values: 0+5x90}
    alert_rule_test:
      - alertname: LunecutUnseenCategories
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, model: busy, version: "1", feature: plan}
            exp_annotations: {summary: "busy version 1: plan has a category new to the model in 25% of rows."}
      - alertname: LunecutOutOfRange
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, model: busy, version: "1", feature: age}
            exp_annotations: {summary: "busy version 1: age is outside its training range in 50% of rows."}

  - name: gaps that are new or more common count, and the usual ones do not, even after a promotion
    interval: 1m
    input_series:
      - {series: 'lunecut_step_rows_total{model="m", version="1", step="0"}', values: 0+100x120}
      - {series: 'lunecut_missing_values_total{model="m", version="1", feature="usual"}', values: 0+40x120}
      - {series: 'lunecut_missing_values_total{model="m", version="1", feature="worse"}', values: 0+10x120}
      - {series: 'lunecut_step_rows_total{model="m", version="2", step="0"}', values: _x120 0+100x60}
      - {series: 'lunecut_missing_values_total{model="m", version="2", feature="usual"}', values: _x120 0+40x60}
      - {series: 'lunecut_missing_values_total{model="m", version="2", feature="worse"}', values: _x120 0+40x60}
      - {series: 'lunecut_missing_values_total{model="m", version="2", feature="new"}', values: _x120 0+20x60}
    alert_rule_test:
      - {alertname: LunecutMissingValues, eval_time: 50m}
      - {alertname: LunecutMissingValues, eval_time: 110m}
      - alertname: LunecutMissingValues
        eval_time: 160m
        exp_alerts:
          - exp_labels: {severity: warning, model: m, version: "2", feature: worse}
            exp_annotations: {summary: "m version 2: worse is missing more often than the day before."}
          - exp_labels: {severity: warning, model: m, version: "2", feature: new}
            exp_annotations: {summary: "m version 2: new is missing more often than the day before."}
