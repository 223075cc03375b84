package upcloud

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/client"
)

// Kind sorts failures by what to do about them. The values are fit for metric labels and condition reasons.
type Kind string

const (
	// KindNotFound is a 404 with one of UpCloud's NOT_FOUND error codes. Any other 404 is KindUnavailable.
	KindNotFound Kind = "NotFound"
	// KindSoldOut means that the zone has no room.
	KindSoldOut Kind = "SoldOut"
	// KindQuota means that the account is at one of its limits, in every zone.
	KindQuota Kind = "QuotaExceeded"
	// KindThrottled means that the call was not carried out, and may be repeated later.
	KindThrottled Kind = "Throttled"
	// KindUnavailable is a timeout, a broken connection, a 5xx or an unreadable answer. The call may have taken effect.
	KindUnavailable  Kind = "APIUnavailable"
	KindNoCredits    Kind = "InsufficientCredits"
	KindUnauthorized Kind = "AuthenticationFailed"
	KindForbidden    Kind = "PermissionDenied"
	// KindWrongState means that the server or disk is not in a state that allows the call.
	KindWrongState Kind = "WrongState"
	// KindInvalid is any other refusal.
	KindInvalid Kind = "ConfigurationRefused"
	// KindTrial is the reason for a pause or a condition that trial mode causes. A failed call keeps one of the kinds
	// above, and AboutTrial tells it apart.
	KindTrial Kind = "TrialAccount"
)

// Temporary reports whether the failure may end by itself, and says nothing about the request.
func (k Kind) Temporary() bool { return k == KindThrottled || k == KindUnavailable }

// Error is a failed call. It wraps nothing: core aborts a scheduling run on an error that wraps a deadline.
type Error struct {
	Operation string
	Kind      Kind
	// Status is the HTTP status, or 0 without an answer.
	Status  int
	Code    string
	Message string
	// RetryAfter is how long UpCloud asked us to wait.
	RetryAfter time.Duration
	// Unsent is true when the request cannot have reached UpCloud.
	Unsent bool
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return fmt.Sprintf("UpCloud API, %s: %s", e.Operation, e.Message)
	}
	text := fmt.Sprintf("UpCloud API, %s: %s: %s", e.Operation, e.Summary(), e.Message)
	if e.AboutTrial() {
		text += " (this is a trial account)"
	}
	return text
}

// Summary is the status and code alone.
func (e *Error) Summary() string {
	if e.Status == 0 {
		return "no answer"
	}
	return strings.TrimSpace(fmt.Sprint(e.Status, " ", e.Code))
}

// Unclear reports whether the call may have taken effect although it failed.
func (e *Error) Unclear() bool { return e.Kind == KindUnavailable && !e.Unsent }

// AsError returns the failed call in err's chain, or an empty Error.
func AsError(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	return &Error{}
}

// KindOf returns the kind of a failed call, or "" for nil and for other errors.
func KindOf(err error) Kind { return AsError(err).Kind }

// IsNotFound reports whether UpCloud said that the resource does not exist.
func IsNotFound(err error) bool { return KindOf(err) == KindNotFound }

func IgnoreNotFound(err error) error {
	if IsNotFound(err) {
		return nil
	}
	return err
}

// IsBareNotFound reports a not-found that names no resource, which a gateway may give too.
func IsBareNotFound(err error) bool { return IsNotFound(err) && AsError(err).Code == "NOT_FOUND" }

// unreadable leaves out the decoder's text, which could quote a password from the answer.
func unreadable(operation string) error {
	return &Error{Operation: operation, Kind: KindUnavailable, Message: "the answer is not in the expected form"}
}

// empty is the error for an empty answer to a list that always holds some of UpCloud's own entries.
func empty(operation string) error {
	return &Error{Operation: operation, Kind: KindUnavailable, Message: "the list is empty"}
}

func classify(request call, err error, exchange *exchange, credentials Credentials) *Error {
	answer, answered := errors.AsType[*sdk.Error](err)
	if !answered {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		message := clip(credentials.redact(err.Error()))
		return &Error{Operation: request.operation, Kind: KindUnavailable, Message: message, Unsent: !exchange.connected.Load()}
	}
	code, message := decodeError(answer.ResponseBody)
	message = clip(credentials.redact(cmp.Or(message, http.StatusText(answer.ErrorCode))))
	if quotes(message, request.secret) {
		message = "the message is withheld, as it quotes the user data"
	}
	return &Error{
		Operation:  request.operation,
		Kind:       kindFor(answer.ErrorCode, code),
		Status:     answer.ErrorCode,
		Code:       code,
		Message:    message,
		RetryAfter: exchange.retryAfter,
	}
}

func clip(text string) string {
	const limit = 300
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

var codePattern = regexp.MustCompile(`^[A-Z0-9_-]{1,80}$`)

// decodeError reads both recorded forms of error body, and the one that only UpCloud's OpenAPI description has.
func decodeError(body []byte) (code, message string) {
	var wire struct {
		Type  string `json:"type"`
		Title string `json:"title"`
		Error struct {
			ErrorCode    string `json:"error_code"`
			ErrorMessage string `json:"error_message"`
			Code         string `json:"code"`
			Message      string `json:"message"`
		} `json:"error"`
	}
	if json.Unmarshal(body, &wire) != nil {
		return "", ""
	}
	_, problemCode, _ := strings.Cut(wire.Type, "#ERROR_")
	code = cmp.Or(wire.Error.ErrorCode, wire.Error.Code, problemCode)
	if !codePattern.MatchString(code) {
		code = ""
	}
	return code, cmp.Or(wire.Error.ErrorMessage, wire.Error.Message, wire.Title)
}

var (
	soldOutCodes = []string{
		"SERVER_RESOURCES_UNAVAILABLE", "DEVICE_UNAVAILABLE", "DEVICE_ALLOCATION_FAILED", "DEVICES_NOT_AVAILABLE",
		"STORAGE_RESOURCES_UNAVAILABLE", "IP_ADDRESS_RESOURCES_UNAVAILABLE",
		"SERVER_RESOURCES_UNAVAILABLE_FOR_STRICT_AA", "STRICT_ANTI_AFFINITY_NOT_MET",
	}
	wrongStateCodes = []string{"SERVER_STATE_ILLEGAL", "STORAGE_STATE_ILLEGAL", "STORAGE_ATTACHED"}
	// These limits are on one server, not on the account.
	perServerLimitCodes = []string{"LABEL_LIMIT_REACHED", "STORAGE_DEVICE_LIMIT_REACHED", "FIREWALL_RULE_LIMIT_REACHED"}
)

func kindFor(status int, code string) Kind {
	switch {
	case status >= http.StatusInternalServerError, status < http.StatusBadRequest, status == http.StatusRequestTimeout:
		return KindUnavailable
	case status == http.StatusTooManyRequests, code == "SERVER_CREATING_LIMIT_REACHED":
		return KindThrottled
	case status == http.StatusUnauthorized:
		return KindUnauthorized
	case status == http.StatusPaymentRequired:
		return KindNoCredits
	case status == http.StatusNotFound && strings.HasSuffix(code, "NOT_FOUND"):
		return KindNotFound
	case status == http.StatusNotFound:
		return KindUnavailable
	case slices.Contains(soldOutCodes, code):
		return KindSoldOut
	case slices.Contains(wrongStateCodes, code):
		return KindWrongState
	case strings.HasSuffix(code, "_LIMIT_REACHED") && !slices.Contains(perServerLimitCodes, code):
		return KindQuota
	case status == http.StatusForbidden && !strings.Contains(code, "PLAN"):
		return KindForbidden
	default:
		return KindInvalid
	}
}

// quotes reports whether message shares a run of characters with secret that is too long to be chance.
func quotes(message, secret string) bool {
	const run = 16
	for i := 0; i+run <= len(message); i++ {
		if strings.Contains(secret, message[i:i+run]) {
			return true
		}
	}
	return false
}

// Advice says what an operator should do about a failure of this kind.
func (k Kind) Advice() string {
	switch k {
	case KindSoldOut:
		return "allow more plans or zones in the NodePool"
	case KindQuota:
		return "ask UpCloud to raise the account's limit, or free some resources"
	case KindNoCredits:
		return "add credits to the UpCloud account"
	case KindTrial:
		return "end the trial by making a first payment to UpCloud"
	case KindUnauthorized:
		return "put a valid token in the credentials Secret, and check the token's expiry and allowed addresses"
	case KindForbidden:
		return "give the UpCloud account access to servers and to the template, network and server group"
	case KindThrottled, KindUnavailable:
		return "nothing needs changing; see status.upcloud.com if it lasts"
	default:
		return "correct the UpCloudNodeClass"
	}
}
