package join

import (
	"fmt"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
)

// Reasons of an InvalidError.
const (
	ReasonBootstrap = "BootstrapValidationFailed"
	ReasonUserData  = "UserDataValidationFailed"
)

// InvalidError is a problem that lasts until the user fixes it. Its message holds no secret.
type InvalidError struct {
	Reason  string
	Message string
}

func (e *InvalidError) Error() string { return e.Message }

func invalidf(reason, format string, args ...any) error {
	return &InvalidError{Reason: reason, Message: sizelimit.Message(fmt.Sprintf(format, args...))}
}
