# Workers keep their state in Kafka, so they need no volume and no stable name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wireshift-worker
  labels: {app.kubernetes.io/name: wireshift-worker}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: wireshift-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wireshift-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: wireshift-worker}
      containers:
        - name: worker
          image: wireshift
          args: [run, --config, /etc/wireshift/wireshift.toml]
          envFrom:
            - secretRef: {name: wireshift-login, optional: true}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi} # a worker uses one core at most
            limits: {memory: 4Gi} # above worker.max_open_bytes
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/wireshift, readOnly: true}
            - {name: tls, mountPath: /etc/wireshift-tls, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: wireshift}
        - name: tls
          secret: {secretName: wireshift-tls, optional: true, defaultMode: 288} # 0440
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: wireshift-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: wireshift-worker}
