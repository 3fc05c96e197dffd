package upstream

import (
	"context"
	"sync/atomic"
)

// Subscribe has OnResource called when the resource changes. It does nothing for
// a resource that is already subscribed to. Calls of Subscribe and Unsubscribe for
// one URI must not overlap.
func (c *Conn) Subscribe(ctx context.Context, uri string) error {
	c.mu.Lock()
	_, subscribed := c.subscriptions[uri]
	dead := c.err
	c.mu.Unlock()
	if dead != nil {
		return dead.unsent(true)
	}
	if subscribed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.opts.Limits().Page.Std())
	defer cancel()
	life, end := context.WithCancel(c.alive)
	var err *Error
	if c.modern() {
		w := &watch{
			c: c, open: new(atomic.Bool), afterGap: func() { c.mayHaveChanged(uri) },
			listen: c.listener(`{"resourceSubscriptions":[`+quoted(uri)+`]}`, "resourceSubscriptions"),
		}
		err = w.start(ctx, life)
	} else {
		_, err = c.request(ctx, c.harmless("resources/subscribe", uriParams(uri)))
	}
	if err != nil {
		end()
		return err.during("subscribing to a resource")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subscriptions == nil {
		c.subscriptions = map[string]context.CancelFunc{}
	}
	if earlier, ok := c.subscriptions[uri]; ok {
		earlier()
	}
	c.subscriptions[uri] = end
	return nil
}

// Unsubscribe ends a subscription, if there is one.
func (c *Conn) Unsubscribe(ctx context.Context, uri string) error {
	c.mu.Lock()
	end, subscribed := c.subscriptions[uri]
	delete(c.subscriptions, uri)
	c.mu.Unlock()
	if !subscribed {
		return nil
	}
	if end(); c.modern() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.opts.Limits().Page.Std())
	defer cancel()
	if _, err := c.request(ctx, c.harmless("resources/unsubscribe", uriParams(uri))); err != nil {
		return err.during("unsubscribing from a resource")
	}
	return nil
}

func uriParams(uri string) string { return `{"uri":` + quoted(uri) + `}` }

func (c *Conn) mayHaveChanged(uris ...string) {
	if c.opts.OnResource == nil {
		return
	}
	for _, uri := range uris {
		c.opts.OnResource(uri, []byte(uriParams(uri)))
	}
}
