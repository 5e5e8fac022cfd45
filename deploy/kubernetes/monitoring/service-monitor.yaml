apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: hdenet
spec:
  # The alert rules name the job hdenet. By default it is the Service's name, which overlays change.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: hdenet }
  endpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: { name: hdenet, key: api-key }
