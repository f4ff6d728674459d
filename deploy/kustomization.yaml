# kubectl apply --kustomize deploy
# It needs KEDA, and the secret that docs/deployment.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: dartide

resources:
  - kubernetes/namespace.yaml
  - kubernetes/redis.yaml
  - kubernetes/api.yaml
  - kubernetes/worker.yaml
  - kubernetes/prometheus.yaml
  - kubernetes/scaling.yaml

images:  # Name your own registry here.
  - {name: dartide-api, newName: registry.example.com/dartide-api, newTag: 0.1.0}
  - {name: dartide-worker, newName: registry.example.com/dartide-worker, newTag: 0.1.0}

configMapGenerator:
  - name: prometheus
    files: [prometheus/prometheus.yml, prometheus/alerts.yml]

patches:
  - {path: kubernetes/confined.yaml, target: {kind: Deployment|StatefulSet}}
  - {path: kubernetes/settings.yaml, target: {kind: Deployment, name: api|worker}}
