package upcloud

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	sdk "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/client"
)

var ErrNoCredentials = errors.New("no UpCloud credentials: set UPCLOUD_TOKEN, or UPCLOUD_USERNAME and UPCLOUD_PASSWORD")

// Credentials are a token, or a username with a password.
type Credentials struct {
	Token    string
	Username string
	Password string
}

func CredentialsFromEnv() Credentials {
	return newCredentials(os.Getenv(sdk.EnvToken), os.Getenv(sdk.EnvUsername), os.Getenv(sdk.EnvPassword))
}

// CredentialsFromDir reads files that are named like the variables, as in a mounted Secret. A missing file is empty.
func CredentialsFromDir(dir string) (Credentials, error) {
	var errs []error
	content := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name)) //nolint:gosec // the operator names the folder
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("reading credentials, %w", err))
		}
		return string(data)
	}
	credentials := newCredentials(content(sdk.EnvToken), content(sdk.EnvUsername), content(sdk.EnvPassword))
	return credentials, errors.Join(errs...)
}

// newCredentials drops what editors and echo add around a value.
func newCredentials(token, username, password string) Credentials {
	const bom = "\uFEFF"
	return Credentials{
		Token:    strings.TrimSpace(strings.TrimPrefix(token, bom)),
		Username: strings.TrimSpace(strings.TrimPrefix(username, bom)),
		Password: strings.TrimRight(strings.TrimPrefix(password, bom), "\r\n"),
	}
}

// Validate demands exactly one complete form.
func (c Credentials) Validate() error {
	switch {
	case c == Credentials{}:
		return ErrNoCredentials
	case c.Token != "" && (c.Username != "" || c.Password != ""):
		return errors.New("UPCLOUD_TOKEN is set together with UPCLOUD_USERNAME or UPCLOUD_PASSWORD: keep one form")
	case c.Token == "" && (c.Username == "" || c.Password == ""):
		return errors.New("only one of UPCLOUD_USERNAME and UPCLOUD_PASSWORD is set: set both, or set UPCLOUD_TOKEN instead")
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }):
		return errors.New("UPCLOUD_TOKEN has a space or a special character in it: set it to the token alone")
	}
	return nil
}

// String keeps the credentials out of anything that prints them by accident.
func (Credentials) String() string { return "[credentials]" }

// redact removes the credentials from text that the other side wrote.
func (c Credentials) redact(text string) string {
	secrets := []string{c.Token}
	if c.Token == "" {
		secrets = []string{base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password)), c.Password}
	}
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}
