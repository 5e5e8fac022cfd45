# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: drift is judged on the rows of all replicas together
    interval: 1m
    input_series:
      # Each replica has too few rows alone. `split` is lopsided on each, and even in all.
      - { series: 'hdenet_drift_min_rows{model="m"}', values: 500x20 }
      - { series: 'hdenet_drift_recent_rows{model="m",column="split",bin="0",instance="a"}', values: 300x20 }
      - { series: 'hdenet_drift_recent_rows{model="m",column="split",bin="1",instance="b"}', values: 300x20 }
      - { series: 'hdenet_drift_recent_rows{model="m",column="moved",bin="0",instance="a"}', values: 300x20 }
      - { series: 'hdenet_drift_recent_rows{model="m",column="moved",bin="0",instance="b"}', values: 300x20 }
      - { series: 'hdenet_drift_recent_rows{model="m",column="muted",bin="0"}', values: 600x20 }
      - { series: 'hdenet_drift_recent_rows{model="m",column="few",bin="0"}', values: 499x20 }
      - { series: 'hdenet_drift_training_share{model="m",column="split",bin="0"}', values: 0.5x20 }
      - { series: 'hdenet_drift_training_share{model="m",column="split",bin="1"}', values: 0.5x20 }
      - { series: 'hdenet_drift_training_share{model="m",column="moved",bin="0"}', values: 0.5x20 }
      - { series: 'hdenet_drift_training_share{model="m",column="muted",bin="0"}', values: 0.5x20 }
      - { series: 'hdenet_drift_training_share{model="m",column="few",bin="0"}', values: 0.5x20 }
      # `small` has moved as far, but no further than its tiny training table can explain.
      - { series: 'hdenet_drift_recent_rows{model="m",column="small",bin="0"}', values: 600x20 }
      - { series: 'hdenet_drift_training_share{model="m",column="small",bin="0"}', values: 0.5x20 }
      - { series: 'hdenet_drift_alerting{model="m",column="small"}', values: 1x20 }
      - { series: 'hdenet_drift_noise{model="m",column="small"}', values: 0.6x20 }
      - { series: 'hdenet_drift_noise{model="m",column="moved"}', values: 0.1x20 }
      - { series: 'hdenet_drift_alerting{model="m",column="split"}', values: 1x20 }
      - { series: 'hdenet_drift_alerting{model="m",column="moved"}', values: 1x20 }
      - { series: 'hdenet_drift_alerting{model="m",column="muted"}', values: 0x20 }
      - { series: 'hdenet_drift_alerting{model="m",column="few"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HdenetDrift, exp_alerts: [] }
      - eval_time: 15m
        alertname: HdenetDrift
        exp_alerts:
          - exp_labels: { model: m, column: moved, severity: warning }
            exp_annotations: { summary: moved of m has moved away from training }

  - name: each service alert fires for the model or instance at fault alone
    interval: 1m
    input_series:
      - { series: 'up{job="hdenet",instance="a"}', values: 0x20 }
      - { series: 'up{job="hdenet",instance="b"}', values: 1x20 }
      - { series: 'hdenet_request_seconds_bucket{model="bad",le="0.25"}', values: 0+90x20 }
      - { series: 'hdenet_request_seconds_bucket{model="bad",le="1.0"}', values: 0+100x20 }
      - { series: 'hdenet_request_seconds_bucket{model="bad",le="+Inf"}', values: 0+100x20 }
      - { series: 'hdenet_request_seconds_bucket{model="good",le="0.25"}', values: 0+100x20 }
      - { series: 'hdenet_request_seconds_bucket{model="good",le="+Inf"}', values: 0+100x20 }
      - { series: 'hdenet_requests_total{model="bad",status="200"}', values: 0+100x20 }
      - { series: 'hdenet_requests_total{model="bad",status="503"}', values: 0+5x20 }
      - { series: 'hdenet_requests_total{model="bad",status="422"}', values: 0+30x20 }
      - { series: 'hdenet_requests_total{model="good",status="200"}', values: 0+1000x20 }
      - { series: 'hdenet_requests_total{model="good",status="503"}', values: 0+5x20 }
      - { series: 'hdenet_requests_total{model="good",status="422"}', values: 0+30x20 }
      - { series: 'hdenet_model_load_failed{model="bad"}', values: 1x20 }
      - { series: 'hdenet_model_load_failed{model="good"}', values: 0 1 0x18 }
      - { series: 'hdenet_cpu_fallback{model="good",instance="a"}', values: 1x20 }
      - { series: 'hdenet_cpu_fallback{model="good",instance="b"}', values: 0x20 }
    alert_rule_test:
      - eval_time: 18m
        alertname: HdenetDown
        exp_alerts:
          - exp_labels: { job: hdenet, instance: a, severity: critical }
            exp_annotations: { summary: a cannot be scraped }
      - eval_time: 18m
        alertname: HdenetSlow
        exp_alerts:
          - exp_labels: { model: bad, severity: warning }
            exp_annotations: { summary: 1% of requests to bad take over 250 ms }
      - eval_time: 18m
        alertname: HdenetServerErrors
        exp_alerts:
          - exp_labels: { model: bad, severity: critical }
            exp_annotations: { summary: Over 1% of requests to bad fail or are shed }
      - eval_time: 18m
        alertname: HdenetCallerErrors
        exp_alerts:
          - exp_labels: { model: bad, severity: warning }
            exp_annotations: { summary: Over 10% of requests to bad are refused as invalid }
      - eval_time: 3m
        alertname: HdenetReloadFailed
        exp_alerts:
          - exp_labels: { model: bad, severity: warning }
            exp_annotations: { summary: The newest file of bad was refused; the log says why }
      - eval_time: 18m
        alertname: HdenetCpuFallback
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: a has a GPU but runs on the CPU }

  - name: targets that vanish alert, though none is down
    interval: 1m
    input_series:
      # The labels that the ServiceMonitor gives.
      - { series: 'up{job="hdenet",namespace="prod",service="hdenet",pod="a"}', values: 1x5 stale }
      - { series: 'up{job="hdenet",namespace="prod",service="hdenet",pod="b"}', values: 1x15 stale }
      - { series: 'up{job="other"}', values: 1x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: HdenetNoTargets, exp_alerts: [] } # only scaled down
      - { eval_time: 18m, alertname: HdenetNoTargets, exp_alerts: [] }
      - { eval_time: 25m, alertname: HdenetDown, exp_alerts: [] }
      - eval_time: 25m
        alertname: HdenetNoTargets
        exp_alerts:
          - exp_labels: { job: hdenet, severity: critical }
            exp_annotations: { summary: Prometheus finds no replica to scrape in the job hdenet }

  - name: 401 and 404 alert when they are common, though they have no model
    interval: 1m
    input_series:
      # With no namespace, as under compose, every request gets 401 from the tenth minute.
      - { series: 'hdenet_requests_total{job="hdenet",model="m",status="200"}', values: 0+100x9 900x20 }
      - { series: 'hdenet_requests_total{job="hdenet",status="401"}', values: 0x9 100+100x20 }
      - { series: 'hdenet_requests_total{job="hdenet",status="404"}', values: 0x30 }
      # In `lost`, no request has ever found a model.
      - { series: 'hdenet_requests_total{job="hdenet",namespace="lost",status="401"}', values: 0x30 }
      - { series: 'hdenet_requests_total{job="hdenet",namespace="lost",status="404"}', values: 0x9 1+1x20 }
      # `busy` has a few strays, and `idle` no requests.
      - { series: 'hdenet_requests_total{job="hdenet",namespace="busy",model="m",status="200"}', values: 0+9000x30 }
      - { series: 'hdenet_requests_total{job="hdenet",namespace="busy",status="401"}', values: 0+50x30 }
      - { series: 'hdenet_requests_total{job="hdenet",namespace="busy",status="404"}', values: 0+50x30 }
      - { series: 'hdenet_requests_total{job="hdenet",namespace="idle",status="401"}', values: 0x30 }
      - { series: 'hdenet_requests_total{job="hdenet",namespace="idle",status="404"}', values: 0x30 }
      # In `night`, one stray request is the only one.
      - { series: 'hdenet_requests_total{job="hdenet",namespace="night",status="401"}', values: 0x9 1x20 }
      - { series: 'hdenet_requests_total{job="hdenet",namespace="night",status="404"}', values: 0x9 1x20 }
    alert_rule_test:
      - { eval_time: 14m, alertname: HdenetUnauthorized, exp_alerts: [] }
      - { eval_time: 14m, alertname: HdenetModelNotFound, exp_alerts: [] }
      - eval_time: 15m
        alertname: HdenetUnauthorized
        exp_alerts:
          - exp_labels: { job: hdenet, severity: critical }
            exp_annotations: { summary: "Over 10% of requests get 401: the API key is absent or wrong" }
      - eval_time: 15m
        alertname: HdenetModelNotFound
        exp_alerts:
          - exp_labels: { job: hdenet, namespace: lost, severity: critical }
            exp_annotations:
              summary: "Over 10% of requests get 404: no such model or version, or no default model"

  - name: versions alert when the replicas of one service go on differing
    interval: 1m
    input_series:
      # Replica b restarts, and takes the file of `split` that a has refused.
      - { series: 'hdenet_model_info{job="hdenet",namespace="prod",pod="a",model="split",version="old"}', values: 1x30 }
      - { series: 'hdenet_model_info{job="hdenet",namespace="prod",pod="b",model="split",version="old"}', values: 1x4 stale _x14 1x10 }
      - { series: 'hdenet_model_info{job="hdenet",namespace="prod",pod="b",model="split",version="new"}', values: _x5 1x14 stale }
      # `reloaded` reaches b two minutes after a. Providers and namespaces may differ.
      - { series: 'hdenet_model_info{job="hdenet",namespace="prod",pod="a",model="reloaded",version="old"}', values: 1x4 stale }
      - { series: 'hdenet_model_info{job="hdenet",namespace="prod",pod="b",model="reloaded",version="old"}', values: 1x6 stale }
      - { series: 'hdenet_model_info{job="hdenet",namespace="prod",pod="a",model="reloaded",version="new",provider="cpu"}', values: _x5 1x25 }
      - { series: 'hdenet_model_info{job="hdenet",namespace="prod",pod="b",model="reloaded",version="new",provider="cuda"}', values: _x7 1x23 }
      - { series: 'hdenet_model_info{job="hdenet",namespace="staging",pod="c",model="reloaded",version="next"}', values: 1x30 }
    alert_rule_test:
      - { eval_time: 6m, alertname: HdenetVersionsDiffer, exp_alerts: [] }
      - eval_time: 11m
        alertname: HdenetVersionsDiffer
        exp_alerts:
          - exp_labels: { job: hdenet, namespace: prod, model: split, severity: critical }
            exp_annotations: { summary: Replicas serve 2 versions of split }
      - { eval_time: 21m, alertname: HdenetVersionsDiffer, exp_alerts: [] } # the old file is back

  - name: dropped rows, a failing shadow and a bad key file alert, and shedding does not
    interval: 1m
    input_series:
      - { series: 'hdenet_prediction_log_rows_total{instance="a",outcome="dropped"}', values: 0x5 40x25 }
      - { series: 'hdenet_prediction_log_rows_total{instance="b",outcome="dropped"}', values: 0x30 }
      - { series: 'hdenet_shadow_rows_total{shadow="bad",outcome="failed"}', values: 0+50x30 }
      - { series: 'hdenet_shadow_rows_total{shadow="bad",outcome="scored"}', values: 0+50x30 }
      - { series: 'hdenet_shadow_rows_total{shadow="busy",outcome="failed"}', values: 0x30 }
      - { series: 'hdenet_shadow_rows_total{shadow="busy",outcome="scored"}', values: 0+1x30 }
      - { series: 'hdenet_shadow_rows_total{shadow="busy",outcome="shed"}', values: 0+900x30 }
      - { series: 'hdenet_key_file_failed{instance="a"}', values: 1x30 }
    alert_rule_test:
      - eval_time: 8m
        alertname: HdenetPredictionLogDropping
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: "a drops rows of the prediction log: its disk is full or slow"
      - { eval_time: 25m, alertname: HdenetPredictionLogDropping, exp_alerts: [] }
      - eval_time: 20m
        alertname: HdenetShadowFailing
        exp_alerts:
          - exp_labels: { shadow: bad, severity: warning }
            exp_annotations:
              summary: The shadow bad fails on over 10% of its rows; the log says why
      - eval_time: 5m
        alertname: HdenetKeyFileFailed
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: a cannot use its key file, and keeps the keys that it had
