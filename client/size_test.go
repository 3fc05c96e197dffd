package client_test

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestASpecThatIsTooLargeIsAloneInvalid(t *testing.T) {
	t.Parallel()
	for payload, limit := range map[int32]int{1 << 20: events.MaxSpecBytes, 64 << 10: 16 << 10} {
		f := fleettest.StartOn(t, natstest.Start(t, natstest.MaxPayload(payload)))
		endpoint := events.Endpoint{URL: mcptest.Start(t, mcptest.Options{}).URL()}
		huge := strings.Repeat("x", int(payload)*9/10)
		tooLarge := []events.Spec{
			{Name: "describe", Endpoint: endpoint, View: events.View{Describe: map[string]string{"a": huge}}},
			{Name: "filter", Endpoint: endpoint, View: events.View{Exclude: []string{huge}}},
			{Name: "escapes", Endpoint: endpoint, View: events.View{Exclude: []string{strings.Repeat("\x01", limit/2)}}},
			{Name: "env", Endpoint: events.Endpoint{Command: "x", Env: map[string]string{"A": huge}}},
			{Name: "args", Endpoint: events.Endpoint{Command: "x", Args: []string{huge}}},
			{Name: "sharing", Endpoint: endpoint, Sharing: events.Sharing(huge)},
		}
		f.Register(tooLarge...)
		f.Register(events.Spec{Name: "reason", Invalid: "why " + huge},
			events.Spec{Name: "largest", Endpoint: endpoint, View: events.View{Describe: map[string]string{"a": huge[:limit-200]}}})
		f.Await("largest", fleettest.Ready)
		invalid := func(name, want string) {
			s := f.Await(name, func(s *client.Server) bool { return s.Status().State == events.Invalid })
			if reason := s.Record().Error; !strings.HasPrefix(reason, want) || len(reason) > 2<<10 {
				t.Errorf("%s is invalid because %.100q, in %d bytes", name, reason, len(reason))
			}
		}
		for _, spec := range tooLarge {
			invalid(spec.Name, "the entry is too large")
		}
		invalid("reason", "why xxx")

		applied, err := f.Apply(fleettest.Context(t), []events.Spec{{Name: huge}, {Name: "beside", Endpoint: endpoint}}, client.ApplyOptions{})
		if err == nil || len(err.Error()) > 1<<10 || applied[0].Action != client.Failed || applied[1].Action != client.Added {
			t.Errorf("a huge name: %.300v", err)
		}
		if _, err := f.Apply(fleettest.Context(t), tooLarge, client.ApplyOptions{Source: huge}); err == nil || !strings.Contains(err.Error(), "the source is") {
			t.Errorf("a huge source: %.300v", err)
		}
	}
}
