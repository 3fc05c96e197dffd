package upstream_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/upstream"
)

func TestAHostIsWhatIsDialled(t *testing.T) {
	guard := netguard.New(nil) // under which there is no proxy
	of := func(url string) upstream.Host {
		host, _ := upstream.HostOf(events.Endpoint{URL: url}, guard)
		return host
	}
	if of("https://A.example/one") != of("https://user:pass@a.example:443/two?x") {
		t.Error("one origin is two hosts")
	}
	if a := of("https://a.example"); a == of("https://a.example:444") || a == of("http://a.example") || a == of("https://b.example") {
		t.Error("two origins are one host")
	}
	if open, _ := upstream.HostOf(events.Endpoint{URL: "http://127.0.0.1:1"}, nil); open == of("http://127.0.0.1:1") {
		t.Error("a guarded server shares a host with one that is not")
	}
	if _, ok := upstream.HostOf(events.Endpoint{Command: "server"}, nil); ok {
		t.Error("a child has a host")
	}
}

func TestTheProbeFindsAPortThatHangsUpUnlessTheGuardForbidsIt(t *testing.T) {
	t.Parallel()
	port := natstest.NewProxy(t, strings.TrimPrefix(mcptest.StartFarm(t).URL(), "http://"))
	e := events.Endpoint{URL: "http://" + port.Addr(), Secrets: []string{port.Addr()}}
	allowed, _ := upstream.HostOf(e, netguard.New([]netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}))
	if err := allowed.Probe(t.Context()); err != nil {
		t.Fatalf("a host that is up: %v", err)
	}
	port.Cut()
	var down error
	for range 40 { // a starved listener may be slow to hang up
		if down = allowed.Probe(t.Context()); down != nil {
			break
		}
	}
	if down == nil {
		t.Fatal("a port that hangs up was taken for up")
	}
	if failure := upstream.HostDown(e, down); failure.Cause != events.CauseUnreachable || !failure.NotRun || strings.Contains(failure.Message, port.Addr()) {
		t.Errorf("failure = %+v", failure)
	}
	if forbidden, _ := upstream.HostOf(e, netguard.New(nil)); forbidden.Probe(t.Context()) != nil {
		t.Error("the probe reached an address that the guard forbids")
	}
}
