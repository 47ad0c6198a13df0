# kubectl apply -k deploy. docs/fleet.md says how to use it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: artour
resources: [kubernetes.yaml]
images:
  # Built from deploy/Dockerfile, and pushed to a registry of your own.
  - {name: artour, newName: registry.example.com/artour, newTag: latest}
configMapGenerator:
  - {name: haproxy, files: [haproxy.cfg]}
secretGenerator:
  - {name: render-key, files: [render.pem]}
