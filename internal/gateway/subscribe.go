package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
)

// maxSubscriptions bounds the resources of one session or listen stream.
const maxSubscriptions = 256

// subscribe has a listener told of a resource's updates until ctx ends.
func (r *request) subscribe(ctx context.Context, to target, l *listener) error {
	prefix := to.prefix
	return r.tenant.client.Subscribe(ctx, to.server, to.own, r.identity(), func(raw []byte) {
		params := gjson.Parse(string(raw))
		l.resourceUpdated(prefix+params.Get("uri").Str, prefixedURI(params, prefix))
	})
}

// subscribeSession serves the legacy resources/subscribe.
func (g *Gateway) subscribeSession(r *request) reply {
	to, uri, refusal := g.resource(r)
	if refusal != nil {
		return *refusal
	}
	s := r.session
	ctx, cancel := context.WithCancel(s.ctx)
	// The subscription outlives the request, but only once the server has accepted it.
	stop := context.AfterFunc(r.ctx, cancel)
	err := r.subscribe(ctx, to, s.listener.Load())
	if !stop() && err == nil {
		err = events.Errorf(events.Unavailable, "the request was cancelled")
	}
	if err == nil {
		err = s.keepSubscription(strings.Clone(uri), cancel)
	}
	if err != nil {
		cancel()
		return r.failure(err)
	}
	return result("{}")
}

func (s *session) keepSubscription(uri string, cancel context.CancelFunc) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.subscriptions[uri]; earlier != nil {
		earlier()
	} else if len(s.subscriptions) >= maxSubscriptions {
		return events.Errorf(events.TooLarge, "a session may have %d subscriptions; end one first", maxSubscriptions)
	}
	s.subscriptions[uri] = cancel
	return nil
}

func (s *session) unsubscribe(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.subscriptions[uri]; cancel != nil {
		cancel()
		delete(s.subscriptions, uri)
	}
}

// listen serves the modern subscriptions/listen. It replies only when the gateway
// ends the stream.
func (g *Gateway) listen(r *request) reply {
	filter := r.params.Get("notifications")
	uris := filter.Get("resourceSubscriptions").Array()
	if !filter.IsObject() || len(uris) > maxSubscriptions {
		return rpcError(jsonrpc.CodeInvalidParams, `params need the object "notifications", with at most %d resources`, maxSubscriptions)
	}
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(g.streams, cancel)()
	if !g.held.addListen(ctx, ownerOf(r.view)) {
		return tooManySessions(g.opts.MaxSessions)
	}

	var wanted [len(kinds)]bool
	var honoured []member
	for _, k := range [...]kind{tools, prompts, resources} {
		if wanted[k] = filter.Get(kinds[k].filter).Bool(); wanted[k] {
			honoured = append(honoured, member{kinds[k].filter, "true"})
		}
	}
	l := r.newListener(ctx, wanted)
	if accepted := r.subscribeAll(ctx, uris, l); accepted != nil {
		honoured = append(honoured, member{"resourceSubscriptions", array(accepted)})
	}
	acknowledged := tagged(object(member{"notifications", object(honoured...)}), r.id)
	if err := r.out.send(notification("notifications/subscriptions/acknowledged", acknowledged)); err != nil {
		return rpcError(jsonrpc.CodeInvalidRequest, "opening the stream: %v", err).as(http.StatusNotAcceptable)
	}
	l.stream(ctx, r.out, r.id)
	return r.own(tagged("{}", r.id))
}

// subscribeAll returns the URIs, as JSON, that their servers accepted. The protocol
// has no way to say why the others were left out.
func (r *request) subscribeAll(ctx context.Context, uris []gjson.Result, l *listener) (accepted []string) {
	ok := make([]bool, len(uris))
	var group errgroup.Group
	group.SetLimit(16)
	for i, uri := range uris {
		if uri.Type != gjson.String || r.admit() != nil {
			continue
		}
		group.Go(func() error {
			to, refusal := r.located(uri.Str)
			ok[i] = refusal == nil && r.subscribe(ctx, to, l) == nil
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

func tooManySessions(limit int) reply {
	return rpcError(jsonrpc.CodeInternalError, "the gateway has its limit of %d sessions and streams; try again later, or raise --max-sessions", limit).
		as(http.StatusServiceUnavailable)
}
