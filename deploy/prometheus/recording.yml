# Drift over the last hour, for all replicas together. The alerts and the dashboard both read these.
groups:
  - name: lunecut-drift
    rules:
      - record: version:lunecut_rows:increase1h
        expr: sum by (namespace, model, version) (increase(lunecut_step_rows_total[1h])) > 0

      - record: signal:lunecut_drift_rows:increase1h
        expr: sum by (namespace, model, version, signal, name) (increase(lunecut_drift_rows_total[1h])) > 0

      - record: bin:lunecut_traffic:ratio1h
        expr: >-
          sum by (namespace, model, version, signal, name, bin) (increase(lunecut_drift_rows_total[1h]))
          / ignoring (bin) group_left signal:lunecut_drift_rows:increase1h

      - record: bin:lunecut_training:ratio
        expr: max by (namespace, model, version, signal, name, bin) (lunecut_drift_training_ratio)

      - record: bin:lunecut_larger:ratio1h
        expr: bin:lunecut_traffic:ratio1h > bin:lunecut_training:ratio or bin:lunecut_training:ratio

      # Each bin's change beyond two standard errors, as a part of the larger share, added up by the training weights.
      - record: signal:lunecut_drift:ratio1h
        expr: >-
          clamp_max(sum without (bin) (
            clamp_min(
              abs(bin:lunecut_traffic:ratio1h - bin:lunecut_training:ratio)
              - 2 * sqrt(
                bin:lunecut_larger:ratio1h * ignoring (bin) group_left () (
                  1 / signal:lunecut_drift_rows:increase1h
                  + on (namespace, model, version) group_left
                    1 / max by (namespace, model, version) (lunecut_drift_training_rows)
                )
              ),
              0
            )
            / bin:lunecut_larger:ratio1h
            * max by (namespace, model, version, signal, name, bin) (lunecut_drift_training_weight_ratio)
          ), 1)

      # About how many points a feature's drift has moved the answers by.
      - record: signal:lunecut_moved:points1h
        expr: >-
          signal:lunecut_drift:ratio1h{signal="points"}
          * max by (namespace, model, version, signal, name) (lunecut_drift_training_spread)

      - record: feature:lunecut_missing_values:ratio1h
        expr: >-
          sum by (namespace, model, version, feature) (increase(lunecut_missing_values_total[1h]))
          / on (namespace, model, version) group_left version:lunecut_rows:increase1h

      - record: feature:lunecut_unseen_categories:ratio1h
        expr: >-
          sum by (namespace, model, version, feature) (increase(lunecut_unseen_categories_total[1h]))
          / on (namespace, model, version) group_left version:lunecut_rows:increase1h

      - record: feature:lunecut_out_of_range_values:ratio1h
        expr: >-
          sum by (namespace, model, version, feature) (increase(lunecut_out_of_range_values_total[1h]))
          / on (namespace, model, version) group_left version:lunecut_rows:increase1h

      # The day before that hour, over all of a model's versions, so that a promotion keeps its history.
      - record: model:lunecut_earlier_rows:increase1d
        expr: sum by (namespace, model) (increase(lunecut_step_rows_total[1d] offset 1h)) > 0

      - record: feature:lunecut_earlier_missing_values:ratio1d
        expr: >-
          sum by (namespace, model, feature) (increase(lunecut_missing_values_total[1d] offset 1h))
          / on (namespace, model) group_left model:lunecut_earlier_rows:increase1d
