package upcloud

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/request"
)

// The types of storage that matter here. Backups and CD-ROMs have others.
const (
	StorageDisk     = "normal"
	StorageTemplate = "template"
)

const storagesPerPage = 100

// Storage is a disk, a template or a backup.
type Storage struct {
	UUID  string `json:"uuid"`
	Title string `json:"title"`
	Type  string `json:"type"`
	State string `json:"state"`
	Tier  string `json:"tier"`
	// Zone is empty for a public template, which works in every zone.
	Zone      string `json:"zone"`
	SizeGB    int    `json:"-"`
	Encrypted bool   `json:"-"`
	// Origin is the disk that a backup was taken of.
	Origin  string    `json:"origin"`
	Created time.Time `json:"-"`
	Labels  Labels    `json:"labels"`
	// Servers are the servers it is attached to. It is empty in a list.
	Servers []string `json:"-"`
	// Native is true for a template that UpCloud says does not run cloud-init.
	Native bool `json:"-"`
}

// Online reports whether the storage can be used now. A storage with no state counts as online.
func (s *Storage) Online() bool { return s.State == "online" || s.State == "" }

func (s *Storage) UnmarshalJSON(data []byte) error {
	type plain Storage
	wire := struct {
		*plain
		Access       string `json:"access"`
		Size         number `json:"size"`
		Encrypted    string `json:"encrypted"`
		Created      string `json:"created"`
		TemplateType string `json:"template_type"`
		Servers      struct {
			UUIDs []string `json:"server"`
		} `json:"servers"`
	}{plain: (*plain)(s)}
	if err := json.Unmarshal(data, &wire); err != nil || !uuidPattern.MatchString(s.UUID) {
		return errShape
	}
	s.SizeGB = int(wire.Size)
	s.Servers = wire.Servers.UUIDs
	s.Native = wire.TemplateType == "native"
	s.Encrypted = wire.Encrypted == "yes"
	if wire.Access == "public" {
		s.Zone = ""
	}
	// Public templates have no creation time.
	s.Created, _ = time.Parse(time.RFC3339, wire.Created)
	return nil
}

// ListStorages asks for the storages with a label. Callers check the label again, as a dropped filter returns them all.
func (c *Client) ListStorages(ctx context.Context, key, value string) ([]Storage, error) {
	return c.listStorages(ctx, "list storages", "/storage", url.Values{"label": {key + "=" + value}})
}

// ListTemplates returns the public templates and the account's own.
func (c *Client) ListTemplates(ctx context.Context) ([]Storage, error) {
	const operation = "list templates"
	templates, err := c.listStorages(ctx, operation, "/storage/template", url.Values{})
	if err == nil && len(templates) == 0 {
		return nil, empty(operation)
	}
	return templates, err
}

func (c *Client) listStorages(ctx context.Context, operation, path string, query url.Values) ([]Storage, error) {
	return readPages(ctx, c, paged[Storage]{
		operation: operation, path: path, query: query, size: storagesPerPage,
		decode: at[[]Storage]("storages", "storage"), id: func(s Storage) string { return s.UUID },
	})
}

func (c *Client) GetStorage(ctx context.Context, uuid string) (Storage, error) {
	return readResource(ctx, c, storageCollection, uuid, call{operation: "get storage"}, at[Storage]("storage"))
}

// SetStorageLabels replaces all of a storage's labels.
func (c *Client) SetStorageLabels(ctx context.Context, uuid string, labels Labels) error {
	return c.change(ctx, storageCollection, uuid, call{
		operation: "label storage", method: http.MethodPut, body: request.ModifyStorageRequest{Labels: new(labels.list())},
	})
}

// DeleteStorage deletes a detached disk. Its backups are kept, which is UpCloud's default.
func (c *Client) DeleteStorage(ctx context.Context, uuid string) error {
	return c.change(ctx, storageCollection, uuid, call{operation: "delete storage", method: http.MethodDelete})
}
