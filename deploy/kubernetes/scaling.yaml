# One worker for each 2,000 unfinished animals. One always stays, so that no request waits for a pod.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.dartide.svc:9090
        query: max(dartide_queue_animals)
        threshold: "2000"
