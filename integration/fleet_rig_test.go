//go:build unix

package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// fleetRig is an outside NATS, on which a test starts the workers.
type fleetRig struct {
	*harness.Box
	t    *testing.T
	nats *natstest.Server
	js   jetstream.JetStream
	// agent is set by the first apply or watch, since it needs a store.
	agent *client.Client
}

func newFleetRig(t *testing.T) *fleetRig {
	t.Helper()
	t.Parallel()
	r := &fleetRig{t: t, nats: natstest.Start(t)}
	r.Box = harness.New(t).OnNATS(r.nats.URL())
	var err error
	if r.js, err = jetstream.New(r.nats.Connect()); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *fleetRig) watch() *client.Client {
	if r.agent == nil {
		r.agent = r.Client(client.Options{})
	}
	return r.agent
}

func (r *fleetRig) apply(servers harness.Servers) {
	r.t.Helper()
	r.Must("apply", r.Config("mcp.json", servers))
}

// await returns a server as soon as a watcher sees it as done wants it.
func (r *fleetRig) await(name string, done func(*client.Server) bool) *client.Server {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), harness.Patience)
	defer cancel()
	var last client.Status
	for change := range r.watch().Watch(ctx) {
		if change.Name == name && change.Server != nil {
			if last = change.Server.Status(); done(change.Server) {
				return change.Server
			}
		}
	}
	r.t.Fatalf("gave up waiting for %s, which is %+v", name, last)
	return nil
}

// awaitOn waits until a server is ready on that worker, with these tools among its own.
func (r *fleetRig) awaitOn(w *harness.Process, name string, tools ...string) *client.Server {
	r.t.Helper()
	return r.await(name, func(s *client.Server) bool {
		for _, tool := range tools {
			if _, ok := s.Tool(tool); !ok {
				return false
			}
		}
		return s.Status().State == events.Ready && !s.Status().Stale && s.Status().Owner == w.WorkerID
	})
}

// call starts a call, and returns a function that waits for its error.
func (r *fleetRig) call(server, tool, id string) func() error {
	done, c := make(chan error, 1), r.watch()
	go func() {
		ctx, cancel := context.WithTimeout(r.t.Context(), harness.Patience)
		defer cancel()
		_, err := c.Call(ctx, server, tool, fmt.Appendf(nil, `{"id":%q}`, id))
		done <- err
	}()
	return func() error { return <-done }
}

// events returns all that the event stream has.
func (r *fleetRig) events() (all []events.Event) {
	r.t.Helper()
	stream, err := r.js.Stream(r.t.Context(), "toolberth_events")
	if err != nil {
		r.t.Fatal(err)
	}
	for seq := range stream.CachedInfo().State.LastSeq {
		var e events.Event
		msg, err := stream.GetMsg(r.t.Context(), seq+1)
		if err == nil {
			err = json.Unmarshal(msg.Data, &e)
		}
		if err != nil {
			r.t.Fatal(err)
		}
		all = append(all, e)
	}
	return all
}

// awaitEventsOf waits until the stream has every event of the server, once each and
// in order, and returns them.
func (r *fleetRig) awaitEventsOf(s *client.Server) (all []events.Event) {
	r.t.Helper()
	committed := s.Record().Events
	last := committed[len(committed)-1]
	harness.Eventually(r.t, func() error {
		if all = r.events(); uint64(len(all)) < last.Seq {
			return fmt.Errorf("the stream has %+v, and the record's last event is %s", all, last.ID)
		}
		return nil
	})
	for i, e := range all {
		if e.Seq != uint64(i+1) {
			r.t.Fatalf("event %d in the stream is %+v", i+1, e)
		}
	}
	return all
}

func oneStream(c mcptest.Counts) bool { return c.Streams == 1 }
