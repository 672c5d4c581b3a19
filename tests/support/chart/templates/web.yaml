apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
data:
  pool: {{ .Values.pool }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-login
stringData:
  login: {{ .Values.password }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
  labels:
    app.kubernetes.io/name: web
    app.kubernetes.io/instance: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}-web
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}-web
      annotations:
        diagnose/migration: none
        {{- if .Values.checksum }}
        checksum/config: {{ sha256sum .Values.pool }}
        {{- end }}
    spec:
      containers:
        - name: app
          image: shop/checkout:{{ .Values.tag }}
          env:
            - name: ZONES
              value: {{ .Values.zones }}
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}-settings
            - secretRef:
                name: {{ .Release.Name }}-login
          resources:
            limits:
              cpu: 0.5
