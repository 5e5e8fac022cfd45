name: hdenet

services:
  hdenet:
    build: .
    image: hdenet:0.1.0
    environment:
      HDENET_MODEL: /models
      HDENET_DEFAULT_MODEL: ${HDENET_DEFAULT_MODEL-penguins}
      HDENET_API_KEY: ${HDENET_API_KEY:-}
      HDENET_SHADOW: ${HDENET_SHADOW:-}
      OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
      HDENET_WORKERS: ${HDENET_WORKERS:-}
      HDENET_DRIFT_MUTE: ${HDENET_DRIFT_MUTE:-}
    volumes: [./models:/models:ro]
    ports: ["127.0.0.1:8000:8000"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    environment:
      HDENET_API_KEY: ${HDENET_API_KEY:-none}
    # Prometheus reads credentials from a file only.
    entrypoint:
      - sh
      - -c
      - >-
        printf %s "$$HDENET_API_KEY" > /tmp/hdenet-api-key &&
        exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.1
    environment:
      # Anyone on this host may look. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      # The dashboards need no plugin, so nothing is fetched at start.
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/service.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  prometheus:
