{{- range list "karpenter-learned-capacity" "karpenter-departures" }}
---
# The controller fills this in. The chart makes it, because RBAC cannot limit create to a name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "karpenter.labels" $ | nindent 4 }}
{{- end }}
