package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxSubscriptions bounds the resources of one session or listen stream.
const maxSubscriptions = 256

// listenFilters has what subscriptions/listen asks for each list's changes by.
var listenFilters = [...]string{
	catalog.Tools: "toolsListChanged", catalog.Prompts: "promptsListChanged", catalog.Resources: "resourcesListChanged",
}

// subscriber serves the requests to be told of changes.
type subscriber struct {
	router    router
	sessions  *sessionStore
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
	ctx, cancel := context.WithCancel(r.session.ctx)
	// The subscription outlives the request, but only once the server has accepted it.
	stop := context.AfterFunc(r.ctx, cancel)
	err := follow(ctx, r, to, r.session.listener.Load())
	if !stop() && err == nil {
		err = events.Errorf(events.Unavailable, "the request was cancelled")
	}
	if err == nil {
		err = r.session.keepSubscription(strings.Clone(uri), cancel)
	}
	if err != nil {
		cancel()
		return failureReply(r, err)
	}
	return result("{}")
}

// unsubscribe serves the legacy resources/unsubscribe.
func unsubscribe(r *request) reply {
	r.session.unsubscribe(r.params.Get("uri").Str)
	return result("{}")
}

// listen serves the modern subscriptions/listen. It replies only when the gateway
// ends the stream.
func (s subscriber) listen(r *request) reply {
	filter := r.params.Get("notifications")
	uris := filter.Get("resourceSubscriptions").Array()
	if !filter.IsObject() || len(uris) > maxSubscriptions {
		return errorf(jsonrpc.CodeInvalidParams, `params need the object "notifications", with at most %d resources`, maxSubscriptions)
	}
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(s.undrained, cancel)()
	if !s.sessions.addListen(ctx, ownerOf(r.scope), cancel) {
		return s.sessions.fullReply()
	}

	var wanted catalog.Kinds
	var honoured []rawjson.Member
	for k, key := range listenFilters {
		if filter.Get(key).Bool() {
			wanted[k] = true
			honoured = append(honoured, rawjson.Set(key, "true"))
		}
	}
	l := r.listen(ctx, wanted)
	if r.listening != nil {
		close(r.listening)
	}
	if accepted := followAll(ctx, r, uris, l); accepted != nil {
		honoured = append(honoured, rawjson.Set("resourceSubscriptions", rawjson.Array(accepted)))
	}
	acknowledged := tagged(rawjson.Object(rawjson.Set("notifications", rawjson.Object(honoured...))), r.id)
	if err := r.out.send(mcpwire.Notification(mcpwire.NotifyAcknowledged, acknowledged)); err != nil {
		return *refusef(http.StatusNotAcceptable, "opening the stream: %v", err)
	}
	streamChanges(ctx, l, r.out, r.id)
	return r.result(tagged("{}", r.id))
}

// follow has a listener told of a resource's updates until ctx ends.
func follow(ctx context.Context, r *request, to catalog.Target, l *catalog.Listener) error {
	prefix := to.URIPrefix
	return r.view.Client().Subscribe(ctx, to.Server, to.Name, r.identity(), func(raw []byte) {
		params := gjson.Parse(string(raw))
		l.ResourceUpdated(prefix+params.Get("uri").Str, prefixedURI(params, prefix))
	})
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
			ok[i] = refusal == nil && follow(ctx, r, to, l) == nil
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

// streamChanges sends a listener's notifications until ctx ends or a send fails. With a
// subscription's ID, each is tagged with it.
func streamChanges(ctx context.Context, l *catalog.Listener, out sink, subscription string) {
	l.Stream(ctx, func(method, params string) error {
		return out.send(mcpwire.Notification(method, tagged(params, subscription)))
	})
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
