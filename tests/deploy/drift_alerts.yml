# Cases for `promtool test rules`. A value is written for each minute: "0+60x30" is 0, 60, 120 and so on.
rule_files: [../../deploy/prometheus/recording.yml, ../../deploy/prometheus/alerts.yml]

tests:
  - name: a rare class has vanished, on two replicas together, while a steady model and a quiet one raise nothing
    interval: 1m
    input_series:
      - {series: 'lunecut_step_rows_total{model="gone", version="1", instance="a"}', values: 0+50x90}
      - {series: 'lunecut_drift_training_rows{model="gone", version="1", instance="a"}', values: 50000x90}
      - {series: 'lunecut_drift_rows_total{model="gone", version="1", instance="a", signal="score", name="fraud", bin="0"}', values: 0+50x90}
      - {series: 'lunecut_drift_training_ratio{model="gone", version="1", instance="a", signal="score", name="fraud", bin="0"}', values: 0.98x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="gone", version="1", instance="a", signal="score", name="fraud", bin="0"}', values: 0.5x90}
      - {series: 'lunecut_drift_rows_total{model="gone", version="1", instance="a", signal="score", name="fraud", bin="1"}', values: 0+0x90}
      - {series: 'lunecut_drift_training_ratio{model="gone", version="1", instance="a", signal="score", name="fraud", bin="1"}', values: 0.02x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="gone", version="1", instance="a", signal="score", name="fraud", bin="1"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="gone", version="1", instance="b"}', values: 0+50x90}
      - {series: 'lunecut_drift_training_rows{model="gone", version="1", instance="b"}', values: 50000x90}
      - {series: 'lunecut_drift_rows_total{model="gone", version="1", instance="b", signal="score", name="fraud", bin="0"}', values: 0+50x90}
      - {series: 'lunecut_drift_training_ratio{model="gone", version="1", instance="b", signal="score", name="fraud", bin="0"}', values: 0.98x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="gone", version="1", instance="b", signal="score", name="fraud", bin="0"}', values: 0.5x90}
      - {series: 'lunecut_drift_rows_total{model="gone", version="1", instance="b", signal="score", name="fraud", bin="1"}', values: 0+0x90}
      - {series: 'lunecut_drift_training_ratio{model="gone", version="1", instance="b", signal="score", name="fraud", bin="1"}', values: 0.02x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="gone", version="1", instance="b", signal="score", name="fraud", bin="1"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="steady", version="1", instance="a"}', values: 0+1000x90}
      - {series: 'lunecut_drift_training_rows{model="steady", version="1", instance="a"}', values: 50000x90}
      - {series: 'lunecut_drift_rows_total{model="steady", version="1", instance="a", signal="score", name="fraud", bin="0"}', values: 0+975x90}
      - {series: 'lunecut_drift_training_ratio{model="steady", version="1", instance="a", signal="score", name="fraud", bin="0"}', values: 0.98x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="steady", version="1", instance="a", signal="score", name="fraud", bin="0"}', values: 0.5x90}
      - {series: 'lunecut_drift_rows_total{model="steady", version="1", instance="a", signal="score", name="fraud", bin="1"}', values: 0+25x90}
      - {series: 'lunecut_drift_training_ratio{model="steady", version="1", instance="a", signal="score", name="fraud", bin="1"}', values: 0.02x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="steady", version="1", instance="a", signal="score", name="fraud", bin="1"}', values: 0.5x90}
      - {series: 'lunecut_step_rows_total{model="quiet", version="1", instance="a"}', values: 0+5x90}
      - {series: 'lunecut_drift_training_rows{model="quiet", version="1", instance="a"}', values: 50000x90}
      - {series: 'lunecut_drift_rows_total{model="quiet", version="1", instance="a", signal="score", name="fraud", bin="0"}', values: 0+0x90}
      - {series: 'lunecut_drift_training_ratio{model="quiet", version="1", instance="a", signal="score", name="fraud", bin="0"}', values: 0.98x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="quiet", version="1", instance="a", signal="score", name="fraud", bin="0"}', values: 0.5x90}
      - {series: 'lunecut_drift_rows_total{model="quiet", version="1", instance="a", signal="score", name="fraud", bin="1"}', values: 0+5x90}
      - {series: 'lunecut_drift_training_ratio{model="quiet", version="1", instance="a", signal="score", name="fraud", bin="1"}', values: 0.02x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="quiet", version="1", instance="a", signal="score", name="fraud", bin="1"}', values: 0.5x90}
    alert_rule_test:
      - {alertname: LunecutScoreDrift, eval_time: 10m}
      - {alertname: LunecutFeatureDrift, eval_time: 80m}
      - alertname: LunecutScoreDrift
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, model: gone, version: "1"}
            exp_annotations:
              summary: "gone version 1: its answers are spread otherwise than in training, with a drift of 0.40."

  - name: a zeroed column is named, and its neighbour is not
    interval: 1m
    input_series:
      - {series: 'lunecut_step_rows_total{model="m", version="1", instance="a"}', values: 0+100x90}
      - {series: 'lunecut_drift_training_rows{model="m", version="1", instance="a"}', values: 50000x90}
      - {series: 'lunecut_drift_training_spread{model="m", version="1", instance="a", signal="points", name="debt"}', values: 10x90}
      - {series: 'lunecut_drift_rows_total{model="m", version="1", instance="a", signal="points", name="debt", bin="0"}', values: 0+100x90}
      - {series: 'lunecut_drift_training_ratio{model="m", version="1", instance="a", signal="points", name="debt", bin="0"}', values: 0.5x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="m", version="1", instance="a", signal="points", name="debt", bin="0"}', values: 0.4x90}
      - {series: 'lunecut_drift_rows_total{model="m", version="1", instance="a", signal="points", name="debt", bin="1"}', values: 0+0x90}
      - {series: 'lunecut_drift_training_ratio{model="m", version="1", instance="a", signal="points", name="debt", bin="1"}', values: 0.5x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="m", version="1", instance="a", signal="points", name="debt", bin="1"}', values: 0.6x90}
      - {series: 'lunecut_drift_training_spread{model="m", version="1", instance="a", signal="points", name="age"}', values: 10x90}
      - {series: 'lunecut_drift_rows_total{model="m", version="1", instance="a", signal="points", name="age", bin="0"}', values: 0+52x90}
      - {series: 'lunecut_drift_training_ratio{model="m", version="1", instance="a", signal="points", name="age", bin="0"}', values: 0.5x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="m", version="1", instance="a", signal="points", name="age", bin="0"}', values: 0.4x90}
      - {series: 'lunecut_drift_rows_total{model="m", version="1", instance="a", signal="points", name="age", bin="1"}', values: 0+48x90}
      - {series: 'lunecut_drift_training_ratio{model="m", version="1", instance="a", signal="points", name="age", bin="1"}', values: 0.5x90}
      - {series: 'lunecut_drift_training_weight_ratio{model="m", version="1", instance="a", signal="points", name="age", bin="1"}', values: 0.6x90}
    alert_rule_test:
      - alertname: LunecutFeatureDrift
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, model: m, version: "1", signal: points, name: debt}
            exp_annotations: {summary: "m version 1: debt has drifted, and moves the answers by about 7.7 points."}

  - name: new categories and numbers out of range, where there are enough of them
    interval: 1m
    input_series:
      - {series: 'lunecut_step_rows_total{model="busy", version="1", step="0"}', values: 0+100x90}
      - {series: 'lunecut_step_rows_total{model="quiet", version="1", step="0"}', values: 0+5x90}
      - {series: 'lunecut_unseen_categories_total{model="busy", version="1", feature="plan"}', values: 0+25x90}
      - {series: 'lunecut_unseen_categories_total{model="busy", version="1", feature="city"}', values: 0+5x90}
      - {series: 'lunecut_unseen_categories_total{model="busy", version="1", feature="shop"}', values: 0+35x90}
      - {series: 'lunecut_drift_training_unseen_ratio{model="busy", version="1", feature="shop"}', values: 0.3+0x90}
      - {series: 'lunecut_drift_training_unseen_ratio{model="busy", version="1", feature="plan"}', values: 0.1+0x90}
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

  - name: refusals that go on count, and a few that stopped do not
    interval: 1m
    input_series:
      - {series: 'lunecut_refused_predictions_total{model="broken"}', values: 0+1x40}
      - {series: 'lunecut_refused_predictions_total{model="tried"}', values: 0+1x3 3+0x37}
    alert_rule_test:
      - alertname: LunecutRefusedPredictions
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, model: broken}
            exp_annotations: {summary: "broken: callers keep sending rows that it refuses."}
