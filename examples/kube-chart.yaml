apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      initContainers:
      - name: proxy
        image: example/proxy:1
        restartPolicy: Always
        resources:
          requests: {cpu: 500m}
      containers:
      - name: web
        image: example/web:2
        resources:
          limits: {cpu: 4, memory: 2Gi}
