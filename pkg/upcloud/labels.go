package upcloud

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	sdktypes "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud"
)

// Labels are the labels of a resource. They are nil when an answer left them out.
type Labels map[string]string

// UnmarshalJSON reads a bare array, as disks have, and one wrapped in an object, as servers have.
func (l *Labels) UnmarshalJSON(data []byte) error {
	var list []sdktypes.Label
	var err error
	if bytes.HasPrefix(data, []byte("{")) {
		err = json.Unmarshal(data, (*sdktypes.LabelSlice)(&list))
	} else {
		err = json.Unmarshal(data, &list)
	}
	if err != nil || list == nil {
		return err
	}
	*l = make(Labels, len(list))
	for _, label := range list {
		(*l)[label.Key] = label.Value
	}
	return nil
}

// Contains reports whether every wanted label is present with the same value.
func (l Labels) Contains(wanted map[string]string) bool {
	for key, value := range wanted {
		if actual, ok := l[key]; !ok || actual != value {
			return false
		}
	}
	return true
}

// list leaves out UpCloud's own labels, which a request may not set.
func (l Labels) list() []sdktypes.Label {
	list := make([]sdktypes.Label, 0, len(l))
	for _, key := range slices.Sorted(maps.Keys(l)) {
		if !strings.HasPrefix(key, "_") {
			list = append(list, sdktypes.Label{Key: key, Value: l[key]})
		}
	}
	return list
}

func ValidateLabel(key, value string) error {
	unprintable := strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' })
	if len(key) < 2 || len(key) > 32 || key[0] == '_' || unprintable {
		return errors.New("a label key must be 2 to 32 printable ASCII characters and must not start with an underscore")
	}
	if len([]rune(value)) > 255 {
		return errors.New("a label value may have at most 255 characters")
	}
	return nil
}
