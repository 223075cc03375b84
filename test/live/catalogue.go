package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// defaultListLimit is the default page size, according to UpCloud's OpenAPI description.
const defaultListLimit = 25

// askCatalogue answers the questions that need only read calls.
func (r *run) askCatalogue(ctx context.Context) error {
	templates, err := r.client.ListTemplates(ctx)
	if err != nil {
		return err
	}
	r.settle(qGPUImages, "%s", images(templates, "NVIDIA"))
	r.settle(qUKSImages, "%s", images(templates, "K8s"))

	usage, err := r.client.GetUsage(ctx)
	r.askShape(ctx, qUsage, "/account/resource-usage", err == nil && lo.HasKey(usage, "cores") && lo.HasKey(usage, "memory"))
	stock, err := r.client.GetGPUStock(ctx)
	if err == nil && len(stock) == 0 {
		r.unsettled(qStock, reason("the answer is empty"))
	} else {
		r.askShape(ctx, qStock, "/device/availability?type=gpu", err == nil)
	}
	r.askListLimit(ctx, qStorageLimit, "storages", "/storage/template")
	r.askListLimit(ctx, qServerLimit, "servers", "/server")
	return nil
}

// askShape tells an answer that the product cannot read from a call that failed.
func (r *run) askShape(ctx context.Context, q *question, path string, understood bool) {
	var err error
	if !understood {
		_, err = get[json.RawMessage](ctx, r.raw, "read "+path, path)
	}
	r.observed(q, understood, err)
}

// images lists the public templates with the word in their title. Only the account's own templates have a zone.
func images(templates []upcloud.Storage, word string) string {
	found := lo.FilterMap(templates, func(t upcloud.Storage, _ int) (string, bool) {
		return fmt.Sprintf("%s (%s)", t.Title, t.UUID), t.Zone == "" && strings.Contains(t.Title, word)
	})
	return cmp.Or(strings.Join(found, ", "), "none has "+word+" in its title")
}

// askListLimit bypasses the product's client, which always gives a limit.
func (r *run) askListLimit(ctx context.Context, q *question, kind, path string) {
	count := func(path string) (int, error) {
		list, err := get[map[string]map[string][]json.RawMessage](ctx, r.raw, "list "+kind, path)
		return len(list[kind][strings.TrimSuffix(kind, "s")]), err
	}
	all, err := count(path + "?limit=100")
	unlimited, err2 := count(path)
	if err = cmp.Or(err, err2); err == nil && all <= defaultListLimit {
		err = reason(fmt.Sprintf("it takes a list of more than %d entries", defaultListLimit))
	}
	r.observed(q, unlimited < all, err)
}
