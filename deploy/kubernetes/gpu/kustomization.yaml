apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - { name: hdenet, newTag: 0.1.0-cuda }
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: hdenet
      spec:
        # An old pod gives up its GPU before the new one asks for it, so none need be spare.
        strategy:
          rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
        template:
          spec:
            tolerations:
              - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
            containers:
              - name: hdenet
                env:
                  - { name: HDENET_DEVICE, value: cuda }
                resources:
                  requests: { memory: 2Gi }
                  limits: { memory: 4Gi, nvidia.com/gpu: 1 }
