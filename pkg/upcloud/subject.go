package upcloud

import (
	"net/http"
	"strings"
)

// Subject is the part of a creation request that a refusal is about.
type Subject int

const (
	// SubjectUnknown is for vague and undocumented codes, which a retired plan or a refused disk tier may get.
	SubjectUnknown Subject = iota
	SubjectPlan
	SubjectCores
	SubjectMemory
	SubjectGPU
	SubjectAddress
	SubjectDisk
	SubjectZone
	SubjectServerGroup
	// SubjectRequest is a setting that is the same for every plan and zone.
	SubjectRequest
)

// subjects is searched in order for a fragment of the code.
var subjects = []struct {
	subject   Subject
	fragments []string
}{
	{SubjectRequest, []string{"TIMEZONE"}},
	{SubjectDisk, []string{"TIER"}},
	{SubjectServerGroup, []string{"STRICT_A"}},
	{SubjectPlan, []string{"PLAN", "SERVER_RESOURCES", "DEVICE_UNAVAILABLE", "DEVICE_ALLOCATION", "DEVICES_NOT"}},
	{SubjectGPU, []string{"GPU"}},
	{SubjectCores, []string{"CORE_LIMIT"}},
	{SubjectMemory, []string{"MEMORY_LIMIT"}},
	{SubjectAddress, []string{"IP_LIMIT", "IP_ADDRESS_LIMIT", "IP_ADDRESS_RESOURCES"}},
	{SubjectDisk, []string{"STORAGE_LIMIT", "STORAGE_RESOURCES", "SIZE_INVALID"}},
	{SubjectZone, []string{"ZONE", "NETWORK_NOT_FOUND"}},
	{SubjectRequest, []string{
		"HOSTNAME", "LABEL", "KEY", "USER", "PASSWORD", "METADATA", "TEMPLATE", "BACKUP", "GROUP", "NETWORK",
		"SOURCE_IP", "UNKNOWN_ATTRIBUTE", "STORAGE_NOT_FOUND", "_FORBIDDEN", "FIREWALL",
	}},
}

// Subject says what a refused creation was refused for.
func (e *Error) Subject() Subject {
	for _, entry := range subjects {
		for _, fragment := range entry.fragments {
			if strings.Contains(e.Code, fragment) {
				return entry.subject
			}
		}
	}
	return SubjectUnknown
}

// AboutUserData reports whether a creation was refused for its user data. A 413 counts too, as nothing else can make
// the request too large.
func (e *Error) AboutUserData() bool {
	return strings.Contains(e.Code, "USER_DATA") || e.Status == http.StatusRequestEntityTooLarge
}

// AboutTier reports whether a creation was refused for the tier of its disk, rather than for a lack of room in that tier.
func (e *Error) AboutTier() bool {
	return (e.Kind == KindInvalid || e.Kind == KindForbidden) && strings.Contains(e.Code, "TIER")
}

func (e *Error) AboutTrial() bool { return strings.HasPrefix(e.Code, "TRIAL_") }

// AboutTrialFirewall reports whether a call would have changed a trial account's firewall.
func (e *Error) AboutTrialFirewall() bool { return e.Code == "TRIAL_FIREWALL" }
