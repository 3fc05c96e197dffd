package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/gatewaybus"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// faultyRecords is the real store, which can be made to refuse.
type faultyRecords struct {
	link.Records
	noReads, noWrites atomic.Bool
}

var errFault = errors.New("the store is away")

func (r *faultyRecords) Get(ctx context.Context, id string) ([]byte, uint64, error) {
	if r.noReads.Load() {
		return nil, 0, errFault
	}
	return r.Records.Get(ctx, id)
}

func (r *faultyRecords) Swap(ctx context.Context, id string, value []byte, seq uint64, ttl time.Duration) (uint64, error) {
	if r.noWrites.Load() {
		return 0, errFault
	}
	return r.Records.Swap(ctx, id, value, seq, ttl)
}

// stored counts the sessions that have a record.
func (f *fleet) stored() (n int) {
	for _, key := range must(f.store.State.Keys(f.t.Context(), store.SessionPrefix+"*"))(f.t) {
		if must(f.store.State.Latest(f.t.Context(), key))(f.t).Value != nil {
			n++
		}
	}
	return n
}

func TestSessionsGoOnWhileTheStoreCannotWrite(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.add("s", f.serving(mcptest.Legacy, "log"))
	records := &faultyRecords{Records: gatewaybus.NewRecords(f.store)}
	o := Options{Records: records, SessionIdle: time.Minute}
	a, b := f.another(o), f.another(o)
	meet(f, a, b)
	ended, unmet := a.connect(mcptest.Legacy, "/mcp"), a.connect(mcptest.Legacy, "/mcp")

	records.noWrites.Store(true)
	p := a.connect(mcptest.Legacy, "/mcp")
	p.at(b).result(mcpwire.MethodSetLevel, `{"level":"debug"}`)
	equal(t, "logs", p.at(a).logs(), true)
	ended.end()
	equal(t, "an ended session", fmt.Sprint(ended.status(), ended.at(b).status()), "404 404")
	records.noReads.Store(true)
	equal(t, "one that another gateway has", unmet.at(b).status(), http.StatusOK)
	elsewhere := f.connect(mcptest.Legacy, "/mcp")
	f.gateway.Close()
	equal(t, "one that none has", elsewhere.at(b).status(), http.StatusServiceUnavailable)

	records.noReads.Store(false)
	records.noWrites.Store(false)
	equal(t, "that one, once the store is back", elsewhere.status(), http.StatusOK)
	waittest.Until(t, "the store has caught up", func() bool {
		keys := must(f.store.State.Keys(t.Context(), store.SessionPrefix+"*"))(t)
		return len(keys) == 4 && f.stored() == 3
	})
	a.kill()
	b.kill()
	later := f.another(Options{})
	equal(t, "on a later gateway", fmt.Sprint(p.at(later).logs(), ended.at(later).status()), "true 404")
}

func TestAGatewayThatMissedASessionsEndFindsOut(t *testing.T) {
	t.Parallel()
	a := newFleet(t, Options{})
	line := a.base.NATS.Proxy()
	b := a.anotherOn(line.Connect(), Options{})
	p := a.connect(mcptest.Legacy, "/mcp")
	stream := p.at(b).listen()
	line.Cut()
	waittest.Until(t, "NATS is away", func() bool { return b.conn.Status() != nats.CONNECTED })
	equal(t, "meanwhile", p.status(), http.StatusOK)
	p.at(a).end()
	line.Restore()
	equal(t, "the stream's end", stream.next().Raw, "")
	equal(t, "afterwards", p.at(b).status(), http.StatusNotFound)
}

func TestASessionLastsWhileAnyGatewayUsesIt(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, Options{SessionIdle: 2 * time.Second})
	used, idle := a.connect(mcptest.Legacy, "/mcp"), a.connect(mcptest.Legacy, "/mcp")
	used.at(b).listen()
	orphan := c.connect(mcptest.Legacy, "/mcp")
	c.kill()
	a.connect(mcptest.Legacy, "/mcp") // which is the last to expire
	waittest.Until(t, "the idle sessions end", func() bool { return a.held() == 0 })
	equal(t, "the idle one", fmt.Sprint(idle.at(a).status(), idle.at(b).status()), "404 404")
	equal(t, "one whose gateway died", orphan.at(a).status(), http.StatusNotFound)
	equal(t, "the one in use", used.at(a).status(), http.StatusOK)
	equal(t, "records", a.stored(), 1)
}

func TestTheStoreHasNoMoreSessionsThanThereArePlaces(t *testing.T) {
	t.Parallel()
	a, b, _ := trio(t, Options{MaxSessions: 2, SessionIdle: time.Minute})
	a.add("s", library(t, "s", mcptest.Legacy))
	a.gateway.places.EvictableAfter = time.Nanosecond
	var peers []*peer
	for range 6 {
		p := a.connect(mcptest.Legacy, "/mcp")
		equal(t, "at a gateway where it has no place", p.at(b).status(), http.StatusOK)
		peers = append(peers, p)
	}
	a.gateway.sessions.Flush()
	equal(t, "records", a.stored(), 2)
	equal(t, "a session that made room", peers[0].status(), http.StatusNotFound)

	long := func(i int) string {
		return fmt.Sprintf(`{"uri":"toolberth://s/db://s/%d%s"}`, i, strings.Repeat("x", 30_000))
	}
	p := peers[5].at(a)
	p.result(mcpwire.MethodSubscribe, long(1))
	p.result(mcpwire.MethodSubscribe, long(2))
	equal(t, "past the limit", strings.Contains(p.failure(mcpwire.MethodSubscribe, long(3)).Raw, "65536 bytes of URIs"), true)
}

func TestACallInASessionTouchesNeitherTheStoreNorOtherGateways(t *testing.T) {
	t.Parallel()
	a, b, _ := trio(t, Options{})
	a.add("s", a.serving(mcptest.Legacy, "echo"))
	p := a.connect(mcptest.Legacy, "/mcp").at(b)
	p.call("s__echo", "{}")
	const calls = 50
	before := b.conn.Stats().OutMsgs
	for range calls {
		p.call("s__echo", "{}")
	}
	// Gateways greet each other every few seconds, whatever their clients do.
	if sent := b.conn.Stats().OutMsgs - before; sent >= calls/2 {
		t.Errorf("%d calls sent %d messages for their session", calls, sent)
	}
}
