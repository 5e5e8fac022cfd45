# The prediction log, on a claim `hdenet-log` that every replica can write to.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: hdenet
      spec:
        template:
          spec:
            securityContext: { fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }
            containers:
              - name: hdenet
                env:
                  - { name: HDENET_PREDICTION_LOG, value: /log/predictions }
                volumeMounts:
                  - { name: log, mountPath: /log }
            volumes:
              - name: log
                persistentVolumeClaim: { claimName: hdenet-log }
