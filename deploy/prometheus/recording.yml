# Drift over the last hour, for all replicas together. The alerts and the dashboard both read these.
groups:
  - name: lunecut-drift
    rules:
      - record: version:lunecut_rows:increase1h
        expr: sum by (model, version) (increase(lunecut_step_rows_total[1h])) > 0

      - record: step:lunecut_traffic:ratio1h
        expr: >-
          sum by (model, version, step) (increase(lunecut_step_rows_total[1h]))
          / on (model, version) group_left version:lunecut_rows:increase1h

      - record: step:lunecut_traffic_minus_training:ratio1h
        expr: step:lunecut_traffic:ratio1h - max by (model, version, step) (lunecut_step_training_ratio)

      # Total variation distance: the share of rows that would have to change step to match training.
      - record: version:lunecut_step_drift:ratio1h
        expr: sum by (model, version) (abs(step:lunecut_traffic_minus_training:ratio1h)) / 2

      - record: feature:lunecut_missing_values:ratio1h
        expr: >-
          sum by (model, version, feature) (increase(lunecut_missing_values_total[1h]))
          / on (model, version) group_left version:lunecut_rows:increase1h

      - record: feature:lunecut_unseen_categories:ratio1h
        expr: >-
          sum by (model, version, feature) (increase(lunecut_unseen_categories_total[1h]))
          / on (model, version) group_left version:lunecut_rows:increase1h

      - record: feature:lunecut_out_of_range_values:ratio1h
        expr: >-
          sum by (model, version, feature) (increase(lunecut_out_of_range_values_total[1h]))
          / on (model, version) group_left version:lunecut_rows:increase1h

      # The day before that hour, over all of a model's versions, so that a promotion keeps its history.
      - record: model:lunecut_earlier_rows:increase1d
        expr: sum by (model) (increase(lunecut_step_rows_total[1d] offset 1h)) > 0

      - record: feature:lunecut_earlier_missing_values:ratio1d
        expr: >-
          sum by (model, feature) (increase(lunecut_missing_values_total[1d] offset 1h))
          / on (model) group_left model:lunecut_earlier_rows:increase1d
