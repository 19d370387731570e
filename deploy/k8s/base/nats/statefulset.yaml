apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bootstream-nats
spec:
  # nats.conf, the certificates and the clients name these three.
  replicas: 3
  serviceName: bootstream-nats
  # No node is healthy until a second one runs.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: nats
  template:
    metadata:
      labels:
        app.kubernetes.io/component: nats
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
      - name: nats
        # The alpine variant has the shell that the scripts need.
        image: nats:2.15.3-alpine
        command:
        - sh
        - -c
        - sh /etc/nats/config/reload.sh & exec nats-server --config /etc/nats/config/nats.conf
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        ports:
        - {name: client, containerPort: 4222}
        - {name: cluster, containerPort: 6222}
        - {name: monitor, containerPort: 8222}
        # A rollout goes on only when the new node has caught up with every stream.
        startupProbe:
          httpGet: {path: /healthz, port: monitor}
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 120
        readinessProbe:
          httpGet: {path: "/healthz?js-server-only=true", port: monitor}
          timeoutSeconds: 5
        # It has to fail for longer than two rounds of an election take.
        livenessProbe:
          exec:
            command: [sh, /etc/nats/config/alive.sh]
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 5
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: config, mountPath: /etc/nats/config, readOnly: true}
        - {name: tls, mountPath: /etc/nats/tls, readOnly: true}
        - {name: routes, mountPath: /etc/nats/routes, readOnly: true}
        - {name: store, mountPath: /var/lib/nats}
      volumes:
      - name: config
        configMap:
          name: bootstream-nats
      - name: tls
        secret:
          secretName: bootstream-nats-server
      - name: routes
        secret:
          secretName: bootstream-nats-routes
      # Kubernetes is the truth. Losing all three stores loses only history.
      - name: store
        emptyDir: {}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: bootstream
            app.kubernetes.io/component: nats
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bootstream-nats
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: nats
