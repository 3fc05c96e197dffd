package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// listenFilters has what subscriptions/listen asks for each list's changes by.
var listenFilters = [...]string{
	catalog.Tools: "toolsListChanged", catalog.Prompts: "promptsListChanged", catalog.Resources: "resourcesListChanged",
}

// subscriber serves the requests to be told of changes.
type subscriber struct {
	router    router
	sessions  *session.Table
	places    *session.Places
	budget    *budget.Budget
	undrained context.Context // ends with Drain
}

// subscribe serves the legacy resources/subscribe.
func (s subscriber) subscribe(r *request) reply {
	uri, refusal := stringParam(r.params, "uri")
	if refusal != nil {
		return *refusal
	}
	to, refusal := s.router.route(r, catalog.Resources, uri)
	if refusal != nil {
		return *refusal
	}
	switch err := s.sessions.Subscribe(r.ctx, r.session, to.Resource()); {
	case errors.Is(err, session.ErrFull), errors.Is(err, session.ErrUnknown):
		return sessionFailure(s.places, err)
	case err != nil:
		return failureReply(r, err)
	}
	return result("{}")
}

// unsubscribe serves the legacy resources/unsubscribe.
func (s subscriber) unsubscribe(r *request) reply {
	s.sessions.Unsubscribe(r.ctx, r.session, r.params.Get("uri").Str)
	return result("{}")
}

// listen serves the modern subscriptions/listen. It replies only when the gateway
// ends the stream.
func (s subscriber) listen(r *request) reply {
	filter := r.params.Get("notifications")
	uris := filter.Get("resourceSubscriptions").Array()
	if !filter.IsObject() || len(uris) > session.MaxSubscriptions {
		return errorf(jsonrpc.CodeInvalidParams, `params need the object "notifications", with at most %d resources`, session.MaxSubscriptions)
	}
	taskIDs := filter.Get("taskIds").Array()
	if len(taskIDs) > 0 && !r.takesTasks() {
		return needsTasks(r)
	}
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(s.undrained, cancel)()
	if !s.places.Hold(ctx, r.owner(), session.Listening, cancel) {
		return sessionFailure(s.places, session.ErrFull)
	}

	var wanted catalog.Kinds
	var honoured []rawjson.Member
	for k, key := range listenFilters {
		if filter.Get(key).Bool() {
			wanted[k] = true
			honoured = append(honoured, rawjson.Set(key, "true"))
		}
	}
	l := session.Listen(ctx, r.view, r.searchMode, wanted)
	if r.listening != nil {
		close(r.listening)
	}
	if accepted := followAll(ctx, r, uris, l); accepted != nil {
		honoured = append(honoured, rawjson.Set("resourceSubscriptions", rawjson.Array(accepted)))
	}
	tasks := tasksAmong(r, taskIDs)
	if tasks != nil {
		ids, _ := rawjson.Marshal(tasks) // plain data always encodes
		honoured = append(honoured, rawjson.Set("taskIds", string(ids)))
	}
	acknowledged := tagged(rawjson.Object(rawjson.Set("notifications", rawjson.Object(honoured...))), r.id)
	if err := r.out.send(mcpwire.Notification(mcpwire.NotifyAcknowledged, acknowledged)); err != nil {
		return *refusef(http.StatusNotAcceptable, "opening the stream: %v", err)
	}
	var telling sync.WaitGroup
	for _, id := range tasks {
		telling.Go(func() {
			if tellTask(ctx, r, id, s.budget) != nil {
				cancel() // or the client would wait for ever
			}
		})
	}
	l.Stream(ctx, sendChange(r.out, r.id))
	cancel()
	telling.Wait()
	return r.result(tagged("{}", r.id))
}

// followAll returns the URIs, as JSON, that their servers accepted. The protocol
// has no way to say why the others were left out.
func followAll(ctx context.Context, r *request, uris []gjson.Result, l *catalog.Listener) (accepted []string) {
	ok := make([]bool, len(uris))
	var group errgroup.Group
	group.SetLimit(16)
	for i, uri := range uris {
		if uri.Type != gjson.String || admit(r.view.Caller) != nil {
			continue
		}
		group.Go(func() error {
			to, refusal := locate(r, uri.Str)
			ok[i] = refusal == nil && l.Follow(ctx, to.Resource(), r.identity().Session) == nil
			return nil
		})
	}
	_ = group.Wait()
	for i, uri := range uris {
		if ok[i] {
			accepted = append(accepted, uri.Raw)
		}
	}
	return accepted
}

// sendChange returns what sends a listener's notifications. With a subscription's ID, each
// is tagged with it.
func sendChange(out sink, subscription string) func(method, params string) error {
	return func(method, params string) error {
		return out.send(mcpwire.Notification(method, tagged(params, subscription)))
	}
}

// tagged returns params with a subscription's ID in their _meta, or without any.
func tagged(params, subscription string) string {
	p := gjson.Parse(params)
	meta := p.Get("_meta")
	if subscription == "" && !meta.Exists() {
		return params
	}
	return rawjson.With(p, rawjson.Set("_meta", rawjson.With(meta, rawjson.Set(mcpwire.MetaSubscription, subscription))))
}
