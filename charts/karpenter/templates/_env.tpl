{{- define "karpenter.credentialsDir" -}}
/var/run/secrets/upcloud
{{- end }}

{{- define "karpenter.featureGates" -}}
{{- $gates := list }}
{{- range $name, $enabled := .Values.settings.featureGates }}
{{- $gates = append $gates (printf "%s=%t" (title $name) $enabled) }}
{{- end }}
{{- join "," $gates }}
{{- end }}

{{- define "karpenter.env" -}}
{{- $settings := .Values.settings }}
{{- $values := dict
  "CLUSTER_NAME" $settings.clusterName
  "CLUSTER_ZONE" $settings.clusterZone
  "CLUSTER_IDENTITY" $settings.clusterIdentity
  "CLOUD_CONTROLLER_MANAGER" (dig "cloudControllerManager" true $settings)
  "VM_MEMORY_OVERHEAD_PERCENT" $settings.vmMemoryOverheadPercent
  "DISABLE_DRY_RUN" $settings.disableDryRun
  "GARBAGE_COLLECTION_DRY_RUN" (dig "garbageCollectionDryRun" false $settings)
  "APPROVE_KUBELET_SERVING_CERTIFICATES" (dig "approveKubeletServingCertificates" false $settings)
  "INITIALIZATION_TIMEOUT" (dig "initializationTimeout" "30m" $settings)
  "REPAIR_TOLERATION" (dig "repairToleration" "10m" $settings)
  "PACKING_NODE_LIMIT" (dig "packingNodeLimit" 0 $settings)
  "PACKING_TIMEOUT" (dig "packingTimeout" "10s" $settings)
  "SOFT_SPREAD_NODES" (dig "softSpreadNodes" 3 $settings)
  "START_BEFORE_EVICT" (dig "startBeforeEvict" false $settings)
  "PREFERENCE_POLICY" $settings.preferencePolicy
  "MAX_HOURLY_COST" $settings.maxHourlyCost
  "LOG_LEVEL" (.Values.logLevel | default $settings.logLevel)
  "BATCH_MAX_DURATION" $settings.batchMaxDuration
  "BATCH_IDLE_DURATION" $settings.batchIdleDuration
  "FEATURE_GATES" (include "karpenter.featureGates" .)
  "HEALTH_PROBE_PORT" .Values.controller.healthProbe.port
  "METRICS_PORT" .Values.controller.metrics.port
  "KARPENTER_SERVICE" (include "karpenter.fullname" .)
  "GOGC" "40"
  "KUBERNETES_MIN_VERSION" "1.19.0-0"
  "UPCLOUD_CREDENTIALS_DIR" (include "karpenter.credentialsDir" .)
}}
{{- $env := list }}
{{- range $name, $value := $values }}
{{- /* The kubelet expands $(NAME) and turns $$ into $. */}}
{{- with include "karpenter.text" $value | replace "$" "$$" }}
{{- $env = append $env (dict "name" $name "value" .) }}
{{- end }}
{{- end }}
{{- /* envFrom loads the whole credentials Secret. These keep the credentials themselves out of the environment. */}}
{{- range list "UPCLOUD_TOKEN" "UPCLOUD_USERNAME" "UPCLOUD_PASSWORD" }}
{{- $env = append $env (dict "name" . "value" "") }}
{{- end }}
{{- range list "SYSTEM_NAMESPACE" "LEADER_ELECTION_NAMESPACE" }}
{{- $env = append $env (dict "name" . "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.namespace"))) }}
{{- end }}
{{- $limit := dict "containerName" "controller" "resource" "limits.memory" "divisor" "1" }}
{{- $env = append $env (dict "name" "MEMORY_LIMIT" "valueFrom" (dict "resourceFieldRef" $limit)) }}
{{- /* Server-side apply refuses a name that appears twice. */}}
{{- $extra := .Values.controller.env | default list }}
{{- $replaced := dict }}
{{- range $extra }}
{{- $_ := set $replaced .name true }}
{{- end }}
{{- $kept := list }}
{{- range $env }}
{{- if not (hasKey $replaced .name) }}
{{- $kept = append $kept . }}
{{- end }}
{{- end }}
{{- concat $kept $extra | toYaml }}
{{- end }}
