groups:
  - name: hdenet-drift
    rules:
      # Counts add up across replicas and PSI does not, so it is computed here from the counts.
      - record: hdenet:drift_rows
        expr: sum by (model, version, column, kind) (hdenet_drift_recent_rows)
      - record: hdenet:drift_recent_share
        expr: |
          sum by (model, version, column, kind, bin) (hdenet_drift_recent_rows)
            / ignoring (bin) group_left () (hdenet:drift_rows > 0)
      - record: hdenet:drift_training_share
        expr: max by (model, version, column, kind, bin) (hdenet_drift_training_share)
      - record: hdenet:drift_psi
        expr: |
          sum without (bin) (
            (hdenet:drift_recent_share - hdenet:drift_training_share)
              * ln((hdenet:drift_recent_share + 0.0001) / (hdenet:drift_training_share + 0.0001))
          )
          and (hdenet:drift_rows >= on (model) group_left max by (model) (hdenet_drift_min_rows))
      - alert: HdenetDrift
        expr: |
          hdenet:drift_psi > 0.25
            and min by (model, version, column, kind) (hdenet_drift_alerting) == 1
            unless hdenet:drift_psi <= max by (model, version, column, kind) (hdenet_drift_noise)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.column }} of {{ $labels.model }} has moved away from training"

  - name: hdenet-service
    rules:
      - alert: HdenetDown
        expr: up{job="hdenet"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
      # A target that is no longer discovered has no `up` at all, so HdenetDown stays quiet.
      - alert: HdenetNoTargets
        expr: absent(up{job="hdenet"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Prometheus finds no replica to scrape in the job hdenet"
      - alert: HdenetSlow
        expr: |
          histogram_quantile(0.99, sum by (model, le) (rate(hdenet_request_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "1% of requests to {{ $labels.model }} take over 250 ms"
      - alert: HdenetServerErrors
        expr: |
          sum by (model) (rate(hdenet_requests_total{status=~"5.."}[5m]))
            / sum by (model) (rate(hdenet_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Over 1% of requests to {{ $labels.model }} fail or are shed"
      - alert: HdenetCallerErrors
        expr: |
          sum by (model) (rate(hdenet_requests_total{status=~"4..", model!=""}[5m]))
            / sum by (model) (rate(hdenet_requests_total[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 10% of requests to {{ $labels.model }} are refused as invalid"
      # These requests reach no model, so they are weighed against all of the service's requests.
      - alert: HdenetUnauthorized
        expr: |
          sum by (namespace, job) (rate(hdenet_requests_total{status="401"}[5m]))
            / sum by (namespace, job) (rate(hdenet_requests_total[5m])) > 0.1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Over 10% of requests get 401: the API key is absent or wrong"
      - alert: HdenetModelNotFound
        expr: |
          sum by (namespace, job) (rate(hdenet_requests_total{status="404"}[5m]))
            / sum by (namespace, job) (rate(hdenet_requests_total[5m])) > 0.1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Over 10% of requests get 404: no such model or version, or no default model"
      # Staging and production may differ, so each namespace and job is judged alone.
      - alert: HdenetVersionsDiffer
        expr: |
          count by (namespace, job, model) (
            count by (namespace, job, model, version) (hdenet_model_info)
          ) > 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Replicas serve {{ $value }} versions of {{ $labels.model }}"
      - alert: HdenetReloadFailed
        expr: max by (model) (hdenet_model_load_failed) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The newest file of {{ $labels.model }} was refused; the log says why"
      - alert: HdenetCpuFallback
        expr: max by (instance) (hdenet_cpu_fallback) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has a GPU but runs on the CPU"
      - alert: HdenetPredictionLogDropping
        expr: sum by (instance) (increase(hdenet_prediction_log_rows_total{outcome="dropped"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} drops rows of the prediction log: its disk is full or slow"
      - alert: HdenetShadowFailing
        expr: |
          sum by (shadow) (rate(hdenet_shadow_rows_total{outcome="failed"}[5m]))
            / sum by (shadow) (rate(hdenet_shadow_rows_total{outcome!="shed"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The shadow {{ $labels.shadow }} fails on over 10% of its rows; the log says why"
      - alert: HdenetKeyFileFailed
        expr: max by (instance) (hdenet_key_file_failed) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot use its key file, and keeps the keys that it had"
