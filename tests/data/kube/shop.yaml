# Applied to Kubernetes 1.34.3, these gave shop.json.zst. They leave out every default that they can.
--- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: front}}}
--- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 500}
--- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: box}, handler: box, overhead: {podFixed: {cpu: 50m}}, scheduling: {nodeSelector: {kubernetes.io/os: linux}, tolerations: [{key: box, operator: Exists}]}}
--- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer, allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [a]}]}], parameters: {key: hunter2}}
--- {apiVersion: v1, kind: PersistentVolume, metadata: {name: one}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOncePod], storageClassName: "", claimRef: {namespace: shop, name: one}, csi: {driver: disk.example.com, volumeHandle: h, volumeAttributes: {key: hunter2}}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]}}}}
--- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: one, namespace: shop}, spec: {accessModes: [ReadWriteOncePod], storageClassName: "", volumeName: one, resources: {requests: {storage: 1Gi}}}}
--- {apiVersion: v1, kind: LimitRange, metadata: {name: range, namespace: shop}, spec: {limits: [{type: Container, default: {memory: 256Mi}, defaultRequest: {cpu: 100m}}]}}
--- {apiVersion: v1, kind: ResourceQuota, metadata: {name: cap, namespace: shop}, spec: {hard: {limits.memory: 20Gi}, scopes: [NotTerminating]}}
--- {apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop, annotations: {key: hunter2}}, spec: {selector: {tier: front}, ports: [{port: 80}]}}
--- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, spec: {selector: {matchLabels: {app: web}}, maxUnavailable: 1}}
--- {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 5}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, tier: front, blank: ""}, annotations: {key: hunter2}}
    spec:
      priorityClassName: high
      runtimeClassName: box
      serviceAccountName: web
      hostNetwork: false
      nodeSelector: {}
      tolerations: []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 1
            podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [pod-template-hash], namespaceSelector: {matchLabels: {tier: front}}}
      initContainers:
      - {name: proxy, image: "registry.example:5000/proxy", restartPolicy: Always, startupProbe: {grpc: {port: 81}}}
      containers:
      - name: main
        image: web:1
        args: [--key=hunter2, ""]
        env:
        - {name: KEY, value: hunter2}
        - {name: BLANK, value: ""}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}
        ports: [{containerPort: 80, name: http}]
        resources: {requests: {cpu: 0.5, memory: 0.1Gi}, limits: {cpu: 1, memory: 1024Mi}}
        readinessProbe: {httpGet: {port: http}, initialDelaySeconds: 0, failureThreshold: 0}
        livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 5}
        lifecycle: {preStop: {httpGet: {port: 80}}}
        securityContext: {runAsUser: 0, allowPrivilegeEscalation: false, capabilities: {}}
        volumeMounts: [{name: conf, mountPath: /conf, readOnly: false}]
      volumes:
      - {name: conf, configMap: {name: conf}}
      - {name: keys, secret: {secretName: keys}}
      - {name: bare}
      - {name: tmp, emptyDir: {sizeLimit: 1024Mi}}
      - {name: host, hostPath: {path: /var}}
      - {name: facts, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
      - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: files, namespace: shop}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: files}}
  template:
    metadata: {labels: {app: files}}
    spec:
      containers: [{name: main, image: "files@sha256:0000000000000000000000000000000000000000000000000000000000000000"}]
      volumes: [{name: one, persistentVolumeClaim: {claimName: one}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: main, image: "db:latest", volumeMounts: [{name: data, mountPath: /data}]}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: db}}, matchLabelKeys: [controller-revision-hash]}]
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: disk, resources: {requests: {storage: 1Gi}}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      serviceAccount: agent
      containers: [{name: main, image: agent, ports: [{containerPort: 9100}]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: shop}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "web:1", command: [migrate, hunter2]}]
