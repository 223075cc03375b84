package upcloud

import (
	"context"
	"fmt"
	"net/url"
	"strings"
)

// readPages reads a whole list or fails. A list that changes meanwhile may repeat or skip an entry.
func readPages[T any](ctx context.Context, c *Client, list paged[T]) ([]T, error) {
	var all []T
	seen := map[string]bool{}
	for offset := 0; ; {
		page, err := list.page(ctx, c, offset, list.size)
		if err != nil {
			return nil, err
		}
		known := len(all)
		for _, entry := range page {
			if id := list.id(entry); !seen[id] {
				seen[id] = true
				all = append(all, entry)
			}
		}
		// A longer page than was asked for comes from an endpoint that does not page.
		if len(page) != list.size {
			return all, nil
		}
		if len(all) == known {
			// Such an endpoint may also hold exactly one page's worth.
			if probe, err := list.page(ctx, c, 0, 1); err == nil && len(probe) > 1 {
				return all, nil
			}
			return nil, &Error{Operation: list.operation, Kind: KindUnavailable, Message: "a page of the list repeats an earlier one"}
		}
		offset += len(page)
	}
}

type paged[T any] struct {
	operation string
	path      string
	query     url.Values
	size      int
	decode    decoder[[]T]
	id        func(T) string
}

func (p paged[T]) page(ctx context.Context, c *Client, offset, limit int) ([]T, error) {
	p.query.Set("limit", fmt.Sprint(limit))
	p.query.Set("offset", fmt.Sprint(offset))
	// A plus sign means a space only by convention.
	return read(ctx, c, p.operation, p.path+"?"+strings.ReplaceAll(p.query.Encode(), "+", "%20"), p.decode)
}
