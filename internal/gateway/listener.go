package gateway

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// notifyPause follows each round of notifications. The first of a burst goes
	// out at once; without the pause, each of the rest would cost a whole listing.
	notifyPause = 50 * time.Millisecond
	// maxUpdates bounds the distinct resources that one client has yet to be told of.
	maxUpdates = 1024
)

// listener is what one client has yet to be told. Repeats merge, so a slow or
// absent client builds no queue and holds up no other.
type listener struct {
	view
	wanted  [len(kinds)]bool
	wake    chan struct{}
	streams atomic.Int32

	mu      sync.Mutex
	changed [len(kinds)]bool
	updated map[string]string // URI → the notification's params
}

// newListener returns a listener for those lists, which hears until ctx ends.
func (v view) newListener(ctx context.Context, wanted [len(kinds)]bool) *listener {
	wanted[tools] = wanted[tools] && !v.Search // the meta-tools never change
	l := &listener{view: v, wanted: wanted, wake: make(chan struct{}, 1)}
	t := v.tenant
	t.listenersMu.Lock()
	t.listeners[l] = struct{}{}
	t.listenersMu.Unlock()
	context.AfterFunc(ctx, func() {
		t.listenersMu.Lock()
		defer t.listenersMu.Unlock()
		delete(t.listeners, l)
	})
	return l
}

// untold returns the wanted lists for which no notification is waiting. One that is
// waiting goes out after every change that the mirror has now, and so covers them.
func (l *listener) untold() (lists [len(kinds)]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for k := range lists {
		lists[k] = l.wanted[k] && !l.changed[k]
	}
	return lists
}

func (l *listener) listChanged(lists ...kind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range lists {
		if l.wanted[k] {
			l.changed[k] = true
			l.signal()
		}
	}
}

func (l *listener) resourceUpdated(uri, params string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.updated == nil {
		l.updated = map[string]string{}
	}
	if len(l.updated) < maxUpdates {
		l.updated[uri] = params
	}
	l.signal()
}

func (l *listener) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// stream sends notifications until ctx ends or a send fails. With a subscription's
// ID, each is tagged with it.
func (l *listener) stream(ctx context.Context, out sink, subscription string) {
	l.streams.Add(1)
	defer l.streams.Add(-1)
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		}
		if !l.flush(func(method, params string) bool {
			return ctx.Err() == nil && out.send(notification(method, tagged(params, subscription))) == nil
		}) {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(notifyPause):
		}
	}
}

// flush sends what is waiting. What cannot be sent is kept for the next stream.
func (l *listener) flush(send func(method, params string) bool) bool {
	l.mu.Lock()
	changed, updated := l.changed, l.updated
	l.changed, l.updated = [len(kinds)]bool{}, nil
	l.mu.Unlock()
	ok := true
	for k := range changed {
		if changed[k] {
			if ok = ok && send(kinds[k].changed, "{}"); !ok {
				l.listChanged(kind(k))
			}
		}
	}
	for uri, params := range updated {
		if ok = ok && send("notifications/resources/updated", params); !ok {
			l.resourceUpdated(uri, params)
		}
	}
	return ok
}

// tagged returns params with a subscription's ID in their _meta, or without any.
func tagged(params, subscription string) string {
	p := gjson.Parse(params)
	meta := p.Get("_meta")
	if subscription == "" && !meta.Exists() {
		return params
	}
	return with(p, member{"_meta", with(meta, member{metaSubscription, subscription})})
}
