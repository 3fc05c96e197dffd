package remote

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/httpapi"
	"github.com/toolberth/toolberth/internal/toolset"
)

// Within returns a client whose servers and searches have only a tool set's tools, unless the name is "".
func (c *Client) Within(name string) *Client {
	narrowed := *c
	narrowed.toolset = name
	return &narrowed
}

// narrowed adds the client's tool set, if any, to a query.
func (c *Client) narrowed(query url.Values) url.Values {
	if c.toolset != "" {
		query.Set("toolset", c.toolset)
	}
	return query
}

// Toolsets is [admin.Toolsets.List].
func (c *Client) Toolsets(ctx context.Context) ([]admin.Toolset, error) {
	return fetch[[]admin.Toolset](ctx, c, get("/toolsets", nil))
}

// ApplyToolsets is [admin.Toolsets.Apply].
func (c *Client) ApplyToolsets(ctx context.Context, sets []toolset.Set, o client.ApplyOptions) ([]admin.Applied, error) {
	body := httpapi.ApplyToolsets{
		Toolsets: map[string]map[string][]string{}, Invalid: map[string]string{}, Source: o.Source, Prune: o.Prune, DryRun: o.DryRun,
	}
	for _, set := range sets {
		body.Toolsets[set.Name] = map[string][]string{}
		if set.Invalid != "" {
			body.Invalid[set.Name] = set.Invalid
		} else if set.Servers != nil {
			body.Toolsets[set.Name] = set.Servers
		}
	}
	applied, err := c.postApply(ctx, "/toolsets", body)
	if len(sets) == 0 && errors.Is(err, events.BadRequest) { // a gateway that lacks the route has none to prune
		return nil, nil
	}
	return applied, err
}

// RemoveToolset is [admin.Toolsets.Remove].
func (c *Client) RemoveToolset(ctx context.Context, name string) error {
	if err := toolset.CheckName(name); err != nil {
		return err
	}
	return c.do(ctx, request{method: http.MethodDelete, path: "/toolsets" + segment(name)}, nil)
}
