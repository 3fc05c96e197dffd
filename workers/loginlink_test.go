package workers_test

import (
	"context"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestTheLoginLinkOfAnInstanceIsShownWhileItWaits(t *testing.T) {
	const link = "https://id.example.test/authorize?state=1"
	a, f, _ := startAPIAgent(t, "echo")
	s, spec := onUse(t, events.Stdio, "echo")
	spec.Name, spec.Sharing, spec.Limits.Idle = "own", events.PerCaller, ms(1000)
	f.Register(spec)
	f.Await("own", func(s *client.Server) bool { return s.Status().Asleep })
	a.want(a.ask("catalog", `{"server":"own"}`), "server.asleep", "true")

	listing, called := s.Hold("tools/list"), make(chan error, 1)
	go func() {
		_, err := f.Call(context.WithoutCancel(t.Context()), "own", "echo", nil)
		called <- err
	}()
	s.Child(t, 1).Stderr("Open " + link + "\n")
	shown := func() string {
		activity, _ := f.Activity(t.Context(), "own", client.Caller{})
		return activity.LoginLink
	}
	waittest.Until(t, "the link is shown", func() bool { return shown() == link })
	listing.Release()
	if err := waittest.Receive(t, called); err != nil {
		t.Fatal(err)
	}
	waittest.Until(t, "the link has gone", func() bool { return shown() == "" })
}
