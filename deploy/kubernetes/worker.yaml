# scaling.yaml sets the number of replicas. A hung worker ends itself, so there is no probe.
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      terminationGracePeriodSeconds: 60  # It finishes its pass.
      containers:
        - name: worker
          image: dartide-worker
          env:
            # torch would otherwise start a thread for each of the node's cores.
            - name: OMP_NUM_THREADS
              valueFrom: {resourceFieldRef: {resource: requests.cpu}}
          resources:
            requests: {cpu: "2", memory: 1536Mi}
            limits: {memory: 3Gi}
