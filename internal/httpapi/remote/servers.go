package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/httpapi"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// retryPause is the wait before a stream or a task is asked for again.
const retryPause = time.Second

func server(name string) string { return "/servers" + segment(name) }

func flag(name string, on bool) url.Values { return url.Values{name: {strconv.FormatBool(on)}} }

func number(n uint64) []string { return []string{strconv.FormatUint(n, 10)} }

// Servers is [admin.Tenant.Servers].
func (c *Client) Servers(ctx context.Context, withCatalogs bool) ([]admin.Server, error) {
	return fetch[[]admin.Server](ctx, c, get("/servers", c.narrowed(flag("catalog", withCatalogs))))
}

// Server is [admin.Tenant.Server].
func (c *Client) Server(ctx context.Context, name string, withCatalog bool) (admin.Server, error) {
	if name == "" { // no path has it
		return admin.Server{}, events.UnknownServer
	}
	return fetch[admin.Server](ctx, c, get(server(name), c.narrowed(flag("catalog", withCatalog))))
}

// Activity is [admin.Tenant.Activity].
func (c *Client) Activity(ctx context.Context, name string) (events.Activity, error) {
	return fetch[events.Activity](ctx, c, get(server(name)+"/activity", nil))
}

// Activities is [admin.Tenant.Activities].
func (c *Client) Activities(ctx context.Context) (map[string]events.Activity, error) {
	all, err := fetch[httpapi.Activities](ctx, c, get("/activity", nil))
	if all.Missing != "" {
		err = errors.New(all.Missing)
	}
	return all.Servers, err
}

// Apply is [admin.Tenant.Apply].
func (c *Client) Apply(ctx context.Context, specs []events.Spec, o client.ApplyOptions) ([]admin.Applied, error) {
	return c.apply(ctx, httpapi.Apply{Specs: specs, Source: o.Source, Prune: o.Prune, DryRun: o.DryRun})
}

// Add is [admin.Tenant.Add].
func (c *Client) Add(ctx context.Context, spec events.Spec, source string) ([]admin.Applied, error) {
	return c.apply(ctx, httpapi.Apply{Specs: []events.Spec{spec}, Source: source, OnlyNew: true})
}

func (c *Client) apply(ctx context.Context, set httpapi.Apply) ([]admin.Applied, error) {
	set.Specs, set.Recipes = append([]events.Spec{}, set.Specs...), map[string]string{}
	for _, spec := range set.Specs {
		if spec.Waiting {
			set.Waiting = append(set.Waiting, spec.Name)
		} else if spec.Recipe != "" {
			set.Recipes[spec.Name] = spec.Recipe
		}
	}
	return c.postApply(ctx, "/servers", set)
}

func (c *Client) postApply(ctx context.Context, path string, body any) ([]admin.Applied, error) {
	answer, err := fetch[[]httpapi.Applied](ctx, c, post(path, body))
	if err != nil {
		return nil, err
	}
	applied := make([]admin.Applied, len(answer))
	for i, one := range answer {
		applied[i] = one.Applied
		applied[i].TakenOver, applied[i].Disabled = one.TakenOver, one.Disabled
	}
	return applied, nil
}

// Remove is [admin.Tenant.Remove].
func (c *Client) Remove(ctx context.Context, name string) error {
	if name == "" {
		return events.UnknownServer
	}
	return c.do(ctx, request{method: http.MethodDelete, path: server(name)}, nil)
}

// RunJob is [admin.Tenant.RunJob].
func (c *Client) RunJob(ctx context.Context, kind events.JobKind, name string) (admin.Server, error) {
	return fetch[admin.Server](ctx, c, post(server(name)+"/"+string(kind), nil))
}

// QueueJob is [admin.Tenant.QueueJob].
func (c *Client) QueueJob(ctx context.Context, kind events.JobKind, name string) error {
	return c.do(ctx, request{method: http.MethodPost, path: server(name) + "/" + string(kind), query: flag("noWait", true)}, nil)
}

// History is [admin.Tenant.History].
func (c *Client) History(ctx context.Context, name string) ([]events.Event, error) {
	return fetch[[]events.Event](ctx, c, get(server(name)+"/history", nil))
}

// CatalogAt is [admin.Tenant.CatalogAt].
func (c *Client) CatalogAt(ctx context.Context, name string, revision uint64) (*events.Catalog, error) {
	return fetch[*events.Catalog](ctx, c, get(server(name)+"/catalog", url.Values{"revision": number(revision)}))
}

// Compare is [admin.Tenant.Compare].
func (c *Client) Compare(ctx context.Context, name string, from, to uint64) (*admin.Comparison, error) {
	return c.comparison(ctx, name, get(server(name)+"/diff", url.Values{"from": number(from), "to": number(to)}))
}

// Held is [admin.Tenant.Held].
func (c *Client) Held(ctx context.Context, name, holder string) (*admin.Comparison, error) {
	return c.comparison(ctx, name, get(server(name)+"/held", url.Values{"caller": {holder}}))
}

func (c *Client) comparison(ctx context.Context, name string, r request) (*admin.Comparison, error) {
	answer, err := fetch[*httpapi.Comparison](ctx, c, r)
	if err != nil {
		return nil, err
	} else if answer == nil {
		return nil, fmt.Errorf("server %q: %w", name, client.ErrNothingHeld)
	}
	answer.SetDefinitions(&answer.Definitions)
	return &answer.Comparison, nil
}

// Approve is [admin.Tenant.Approve].
func (c *Client) Approve(ctx context.Context, name, holder, digest string, wait bool) error {
	r := post(server(name)+"/approve", httpapi.Approval{Digest: digest, Caller: holder})
	r.query = flag("noWait", !wait)
	return c.do(ctx, r, nil)
}

// Search returns the tools that best match a query.
func (c *Client) Search(ctx context.Context, query string, limit int) ([]gateway.Found, error) {
	return fetch[[]gateway.Found](ctx, c, get("/search", c.narrowed(url.Values{"q": {query}, "limit": {strconv.Itoa(limit)}})))
}

// Watch is [admin.Tenant.Watch]. It resumes after any outage, and fails only if it is refused.
func (c *Client) Watch(ctx context.Context, after uint64, handle func(admin.Change) bool) error {
	var at mcpwire.Position
	if after > 0 {
		at.LastID = number(after)[0]
	}
	for {
		resp, err := c.open(ctx, request{method: http.MethodGet, path: "/events", header: http.Header{"Last-Event-Id": {at.LastID}}})
		if err == nil {
			err = readEvents(resp, &at, func(name string, data []byte) (bool, error) {
				change, err := readChange(name, data)
				return err == nil && handle(change), err
			})
		}
		if err == nil || !passing(err) {
			return err
		} else if !pause(ctx) {
			return nil
		}
	}
}

func readChange(name string, data []byte) (admin.Change, error) {
	switch name {
	case "reset":
		return admin.Change{}, nil
	case "state":
		var s httpapi.State
		err := json.Unmarshal(data, &s)
		return admin.Change{Server: &s.Status, Position: s.Position}, err
	}
	var e httpapi.Event
	err := json.Unmarshal(data, &e)
	return admin.Change{Event: &e.Event, Position: e.Position}, err
}

// passing reports whether a failure may be over by the next try.
func passing(err error) bool {
	refusal, ok := errors.AsType[*events.Error](err)
	return !ok || refusal.Code == events.Unavailable || refusal.Code == events.Busy
}

// pause waits before the next try, and reports whether to make it.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(retryPause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
