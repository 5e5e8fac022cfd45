apiVersion: apps/v1
kind: Deployment
metadata:
  name: hdenet
spec:
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      # Service links would set HDENET_PORT to tcp://..., which is also the name of a setting.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40 # over the drain delay plus the shutdown timeout
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: hdenet }
      containers:
        - name: hdenet
          image: hdenet
          ports:
            - { name: http, containerPort: 8000 }
          env:
            - { name: HDENET_MODEL, value: /models }
            # Without a default, a second file would take /predict away at the next restart.
            # No name is guessed: until the ConfigMap exists, a new pod waits and says so.
            - name: HDENET_DEFAULT_MODEL
              valueFrom:
                configMapKeyRef: { name: hdenet, key: default-model }
            - { name: HDENET_DRAIN_DELAY, value: "10" }
            - name: HDENET_SHADOW
              valueFrom:
                configMapKeyRef: { name: hdenet, key: shadow, optional: true }
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              valueFrom:
                configMapKeyRef: { name: hdenet, key: otlp-endpoint, optional: true }
            # A mounted Secret follows its changes, so keys rotate without a restart.
            - { name: HDENET_API_KEY_FILE, value: /keys }
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { cpu: "1", memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: models
          persistentVolumeClaim: { claimName: hdenet-models, readOnly: true }
        - name: keys
          secret: { secretName: hdenet }
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
