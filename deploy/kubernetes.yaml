# Two SSIs and two renderers behind HAProxy. kustomization.yaml adds its configuration and the renderers' key.
apiVersion: v1
kind: Namespace
metadata: {name: artour}
---
apiVersion: v1
kind: Service
metadata: {name: devices}
spec:
  type: LoadBalancer
  # Keeps each device's own address, by which it picks its profile.
  externalTrafficPolicy: Local
  selector: {app: balancer}
  ports: [{port: 7443}]
---
apiVersion: v1
kind: Service
metadata: {name: balancer}
spec:
  selector: {app: balancer}
  ports: [{port: 7444}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: balancer}
spec:
  replicas: 2
  selector: {matchLabels: {app: balancer}}
  template:
    metadata: {labels: {app: balancer}}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: haproxy
          image: haproxy:3.2
          env:
            - {name: SSI_0, value: "ssi-0.ssi.artour.svc.cluster.local:7443"}
            - {name: SSI_1, value: "ssi-1.ssi.artour.svc.cluster.local:7443"}
            - {name: RENDERERS, value: "renderer.artour.svc.cluster.local:7444"}
            - {name: RENDER_LISTEN, value: ":7444"}
            - {name: HEALTH_LISTEN, value: ":7445"}
          volumeMounts: [{name: haproxy, mountPath: /usr/local/etc/haproxy}]
          readinessProbe: {httpGet: {path: /health, port: 7445}}
          livenessProbe: {httpGet: {path: /health, port: 7445}}
      volumes: [{name: haproxy, configMap: {name: haproxy}}]
---
apiVersion: v1
kind: Service
metadata: {name: ssi}
spec:
  clusterIP: None
  selector: {app: ssi}
  ports: [{port: 7443}]
---
# Each pod's name is its server name, and needs a backend in haproxy.cfg.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ssi}
spec:
  serviceName: ssi
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: ssi}}
  template:
    metadata: {labels: {app: ssi}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsUser: 7443, runAsNonRoot: true, fsGroup: 7443, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: ssi
          image: artour
          command: [artour, ssi]
          args:
            - --server-name=$(POD)
            - --metrics=0.0.0.0:9443
            - --render-at=balancer:7444
            - --render-key=/key/render.pem
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          resources: {requests: {cpu: 1, memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}, {name: key, mountPath: /key}]
          # Checking and mending a large database at the start can take minutes.
          startupProbe: {tcpSocket: {port: 7443}, periodSeconds: 2, failureThreshold: 300}
          readinessProbe: {tcpSocket: {port: 7443}}
          livenessProbe: {httpGet: {path: /metrics, port: 9443}, periodSeconds: 30, timeoutSeconds: 20}
      volumes: [{name: key, secret: {secretName: render-key, defaultMode: 0440}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 50Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: renderer}
spec:
  clusterIP: None
  selector: {app: renderer}
  ports: [{port: 7444}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: renderer}
spec:
  replicas: 2
  selector: {matchLabels: {app: renderer}}
  template:
    metadata: {labels: {app: renderer}}
    spec:
      automountServiceAccountToken: false
      # So that the pod's first process collects what a browser leaves when it ends.
      shareProcessNamespace: true
      # Chromium's sandbox needs user namespaces, which the default profile forbids.
      securityContext: {runAsUser: 7443, runAsNonRoot: true, fsGroup: 7443, seccompProfile: {type: Unconfined}}
      containers:
        - name: renderer
          image: artour
          command: [artour, renderer, --listen=0.0.0.0:7444, --key=/key/render.pem]
          resources: {requests: {cpu: 2, memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, readOnlyRootFilesystem: true}
          volumeMounts: [{name: key, mountPath: /key}, {name: tmp, mountPath: /tmp}, {name: shm, mountPath: /dev/shm}]
          startupProbe: {tcpSocket: {port: 7444}, periodSeconds: 2, failureThreshold: 45}
          readinessProbe: {tcpSocket: {port: 7444}}
          livenessProbe: {tcpSocket: {port: 7444}}
      volumes:
        - {name: key, secret: {secretName: render-key, defaultMode: 0440}}
        - {name: tmp, emptyDir: {medium: Memory}}
        - {name: shm, emptyDir: {medium: Memory}}
---
# A renderer hears from the balancer alone, and can reach nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: renderer}
spec:
  podSelector: {matchLabels: {app: renderer}}
  policyTypes: [Ingress, Egress]
  ingress: [{from: [{podSelector: {matchLabels: {app: balancer}}}]}]
