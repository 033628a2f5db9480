apiVersion: v1
kind: ServiceAccount
metadata:
  name: rackhand
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rackhand
spec:
  # Two, so that one goes on while the other's node is drained, also by Rackhand itself.
  replicas: 2
  # Workers of two releases must not share a task queue.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: rackhand }
  template:
    metadata:
      labels: { app.kubernetes.io/name: rackhand }
      annotations: { prometheus.io/scrape: 'true', prometheus.io/port: '9464' }
    spec:
      serviceAccountName: rackhand
      # Kubernetes would turn a Service named "temporal" or "maas" into variables beside the worker's own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: rackhand }
      containers:
        - name: worker
          image: rackhand
          envFrom:
            - configMapRef: { name: rackhand-environment }
          env:
            - { name: RACKHAND_CONFIG, value: /etc/rackhand/rackhand.yaml }
            - { name: RACKHAND_SECRETS_DIR, value: /etc/rackhand-secrets }
            - { name: RACKHAND_HEALTH_ADDRESS, value: '0.0.0.0:8081' }
            - { name: RACKHAND_METRICS_ADDRESS, value: '0.0.0.0:9464' }
            - { name: TEMPORAL_CONFIG_FILE, value: /etc/rackhand/temporal.toml }
          ports:
            - { name: health, containerPort: 8081 }
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /livez, port: health }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /livez, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          # Enough for a fleet of 10,000. Thousands of managed hosts need more: see docs/performance.md.
          resources:
            requests: { cpu: 250m, memory: 768Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # Whole folders, never a subPath, so that a changed Secret reaches the running worker.
          volumeMounts:
            - { name: settings, mountPath: /etc/rackhand, readOnly: true }
            - { name: bmc, mountPath: /etc/rackhand-secrets/bmc, readOnly: true }
            - { name: user-data, mountPath: /etc/rackhand-secrets/user-data, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        # For the sockets of ssh's shared connections.
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
        - name: settings
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: { name: rackhand-config }
              - secret: { name: rackhand-credentials }
        - name: bmc
          secret: { secretName: rackhand-bmc, optional: true, defaultMode: 288 }
        - name: user-data
          secret: { secretName: rackhand-user-data, optional: true, defaultMode: 288 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rackhand
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: rackhand }
