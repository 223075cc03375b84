package nodegroups

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/samber/lo"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/typecheck"
)

// renamed are the kubelet's flags whose setting in KubeletConfiguration is not the same words in camel case.
var renamed = map[string]string{
	"anonymous-auth":                               "authentication.anonymous.enabled",
	"authentication-token-webhook":                 "authentication.webhook.enabled",
	"authentication-token-webhook-cache-ttl":       "authentication.webhook.cacheTTL",
	"authorization-mode":                           "authorization.mode",
	"authorization-webhook-cache-authorized-ttl":   "authorization.webhook.cacheAuthorizedTTL",
	"authorization-webhook-cache-unauthorized-ttl": "authorization.webhook.cacheUnauthorizedTTL",
	"client-ca-file":                               "authentication.x509.clientCAFile",
	"event-qps":                                    "eventRecordQPS",
	"image-gc-high-threshold":                      "imageGCHighThresholdPercent",
	"image-gc-low-threshold":                       "imageGCLowThresholdPercent",
	"log-flush-frequency":                          "logging.flushFrequency",
	"logging-format":                               "logging.format",
	"manifest-url":                                 "staticPodURL",
	"minimum-image-ttl-duration":                   "imageMinimumGCAge",
	"pod-manifest-path":                            "staticPodPath",
	"pod-max-pids":                                 "podPidsLimit",
	"registry-qps":                                 "registryPullQPS",
	"reserved-cpus":                                "reservedSystemCPUs",
	"rotate-server-certificates":                   "serverTLSBootstrap",
	"v":                                            "logging.verbosity",
}

// settingOf returns the path and the type of the setting that a flag stands for. The path is empty if there is none.
func settingOf(flag string) (path []string, kind reflect.Type) {
	kind = reflect.TypeFor[kubeletv1.KubeletConfiguration]()
	for word := range strings.SplitSeq(cmp.Or(renamed[flag], strings.NewReplacer("-", "", ".", "-").Replace(flag)), ".") {
		fields := typecheck.Fields(kind)
		name, found := lo.FindKeyBy(fields, func(name string, _ reflect.Type) bool { return strings.EqualFold(name, word) })
		if !found {
			return nil, nil
		}
		path = append(path, name)
		kind = fields[name]
	}
	if kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	return path, kind
}

// flagValue reads a flag's text as the kubelet would, and returns it as the JSON of a setting of that type.
func flagValue(flag, text string, kind reflect.Type) (json.RawMessage, error) {
	switch kind.Kind() {
	case reflect.String, reflect.Struct:
		// Of the structs, only durations have a flag.
		return json.Marshal(text)
	case reflect.Bool:
		value, err := strconv.ParseBool(cmp.Or(text, "true"))
		if err != nil {
			return nil, errors.New("its value is not true or false")
		}
		return json.Marshal(value)
	case reflect.Slice:
		return json.Marshal(entriesOf(text))
	case reflect.Map:
		return flagMap(flag, text, kind.Elem())
	default:
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, errors.New("its value is not a number")
		}
		return json.Marshal(value)
	}
}

func flagMap(flag, text string, kind reflect.Type) (json.RawMessage, error) {
	separator := "="
	if flag == "eviction-hard" || flag == "eviction-soft" {
		separator = "<"
	}
	values := map[string]json.RawMessage{}
	for _, entry := range entriesOf(text) {
		key, value, found := strings.Cut(entry, separator)
		if !found {
			return nil, errors.New("its value is not a list of key" + separator + "value")
		}
		var err error
		if values[strings.TrimSpace(key)], err = flagValue(flag, strings.TrimSpace(value), kind); err != nil {
			return nil, err
		}
	}
	return json.Marshal(values)
}

func entriesOf(list string) []string {
	return lo.Compact(lo.Map(strings.Split(list, ","), func(entry string, _ int) string { return strings.TrimSpace(entry) }))
}
