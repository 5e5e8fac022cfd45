apiVersion: v1
kind: Service
metadata:
  name: hdenet
spec:
  ports:
    - { name: http, port: 80, targetPort: http }
