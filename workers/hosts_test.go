package workers_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// behindPort returns n servers behind one forwarded port.
func behindPort(t *testing.T, n int) (*natstest.Proxy, *mcptest.Farm, []events.Spec) {
	farm := mcptest.StartFarm(t)
	port := natstest.NewProxy(t, strings.TrimPrefix(farm.URL(), "http://"))
	specs := make([]events.Spec, n)
	for i := range specs {
		name := fmt.Sprint("s", i)
		farm.Add(name, mcptest.Options{Tools: mcptest.Tools("echo")})
		specs[i] = events.Spec{
			Name: name, Endpoint: events.Endpoint{Transport: events.HTTP, URL: "http://" + port.Addr() + "/" + name},
			Limits: events.Limits{BackoffMin: ms(50), BackoffMax: ms(50)},
		}
	}
	return port, farm, specs
}

func awaitsHost(s *client.Server) bool { return strings.Contains(s.Status().Error, "its host is down") }

func TestAHostsServersComeBackWhenItAnswers(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	port, farm, specs := behindPort(t, 12)
	for _, spec := range specs {
		f.Add(spec)
	}
	port.Cut()
	for _, spec := range specs {
		if status := f.Await(spec.Name, awaitsHost).Status(); status.State != events.Reconnecting || !status.Stale {
			t.Fatalf("status = %+v", status)
		}
	}

	// A person's try is the server's own, and so is its failure.
	_, err := f.Reconnect(fleettest.Context(t), "s0")
	if failure := failureOf(t, err, events.Unavailable); strings.Contains(failure.Message, "hangs up") {
		t.Fatalf("the probe answered a reconnect: %v", failure)
	}

	port.Restore()
	for _, spec := range specs {
		f.Await(spec.Name, fleettest.Ready)
		waittest.Until(t, "its events", func() bool { return len(f.Events(spec.Name, events.Connected)) == 2 })
		if c := farm.Server(spec.Name).Counts(); c.Connections != 2 || len(f.Events(spec.Name, events.Evicted)) == 0 {
			t.Fatalf("%s: counts = %+v, evicted = %v", spec.Name, c, f.Events(spec.Name, events.Evicted))
		}
	}
}

func TestServersComeBackOnAHostThatHangsUpOnEveryProbe(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	broken.Store(true)
	server := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	host := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if broken.Load() {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	}))
	host.Config.ReadHeaderTimeout = 50 * time.Millisecond
	host.Start()
	t.Cleanup(host.Close)
	f, names := fleettest.Start(t), []string{"a", "b", "c", "d"}
	for _, name := range names {
		f.Register(events.Spec{
			Name: name, Endpoint: events.Endpoint{Transport: events.HTTP, URL: host.URL + "/mcp"},
			Limits: events.Limits{BackoffMin: ms(50), BackoffMax: ms(50)}, Exclusive: true, // which disconnects before each try
		})
	}
	for _, name := range names {
		f.Await(name, awaitsHost)
	}
	broken.Store(false)
	for _, name := range names {
		f.Await(name, fleettest.Ready)
	}
}

func TestServersThatHangUpDoNotHoldUpTheirHostsOthers(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	_, farm, specs := behindPort(t, 6)
	good, bad := specs[0], specs[1:]
	for _, spec := range bad {
		farm.Server(spec.Name).Answer("initialize", mcptest.Cut())
	}
	f.Register(bad...)
	for _, spec := range bad {
		if s := f.Await(spec.Name, failedTimes(8)); awaitsHost(s) {
			t.Fatalf("status = %+v", s.Status())
		}
	}
	f.Add(good)
	if evicted := f.Events(good.Name, events.Evicted); len(evicted) > 0 {
		t.Fatalf("evicted = %+v", evicted)
	}
}
