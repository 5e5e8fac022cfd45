apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: hdenet
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: hdenet }
  endpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: { name: hdenet, key: api-key }
