package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/cli/display"
)

// failuresShown is how many tries fail before the server is mended: enough to
// show the backoff growing.
const failuresShown = 3

// outage breaks clock's listing, and prints what the fleet does until it is well.
func (t *Tour) outage(ctx context.Context) error {
	const name = "clock"
	t.heading("3. Breaking clock's listing, and asking for a refresh")
	// Plain subscriptions see messages on their way into the streams, and one
	// channel keeps them in the order in which they were published.
	key, messages := events.KeyOf(t.Tenant, name), make(chan *nats.Msg, 256)
	for _, subject := range []string{t.Namespace.JobSubject("*", key), t.Namespace.EventSubject(key, "*")} {
		sub, err := t.Conn.ChanSubscribe(subject, messages)
		if err != nil {
			return err
		}
		defer func() { _ = sub.Unsubscribe() }()
	}
	t.Samples.broken.Store(true)
	if err := t.Client.Queue(ctx, events.Refresh, name); err != nil {
		return err
	}
	failures, connected, updated := 0, false, false
	for !connected || !updated {
		var msg *nats.Msg
		select {
		case msg = <-messages:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s to recover: %w", name, ctx.Err())
		}
		var e events.Event
		if words := strings.Split(msg.Subject, "."); words[1] == "job" {
			t.PrintLine(time.Now(), name, display.Yellow.Of(words[2]+" job"), "on "+msg.Subject)
			if events.JobKind(words[2]) == events.Reconnect && failures >= failuresShown && t.Samples.broken.Load() {
				if err := t.mend(ctx, name); err != nil {
					return err
				}
			}
		} else if err := json.Unmarshal(msg.Data, &e); err != nil {
			return fmt.Errorf("reading the event on %s: %w", msg.Subject, err)
		} else if e.Type == events.Evicted {
			failures++
		}
		if e.Type != "" && failures > 0 { // those of the first connection may come late
			t.PrintEvent(&e)
			connected, updated = connected || e.Type == events.Connected, updated || e.Type == events.CatalogUpdated
		}
	}
	s, err := t.await(ctx, name, ready)
	if err != nil {
		return err
	}
	t.Out.Printf("%s has recovered: it is %s, with %s.\n", name, display.Green.Of(string(s.Status().State)), display.Count(s.Status().Tools, "tool"))
	return nil
}

// mend shows what agents had during the outage, and ends it.
func (t *Tour) mend(ctx context.Context, name string) error {
	s, err := t.await(ctx, name, func(s client.Status) bool { return s.Stale })
	if err != nil {
		return err
	}
	result, err := t.Client.Call(ctx, name, "now", nil)
	if err != nil {
		return err
	}
	t.Out.Printf("Meanwhile agents keep its last catalog (%s, marked stale), and calls still work: now -> %s\n",
		display.Count(s.Status().Tools, "tool"), result.Text())
	t.Out.Printf("Mending %s. Nobody tells toolberth.\n", name)
	t.Samples.mendClock()
	return nil
}
