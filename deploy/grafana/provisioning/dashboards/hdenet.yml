apiVersion: 1
providers:
  - name: hdenet
    type: file
    options:
      path: /etc/grafana/dashboards
