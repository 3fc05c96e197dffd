package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

const mib = 1 << 20

func padded(size int) string { return `{"pad":"` + strings.Repeat("x", size) + `"}` }

func sized(size int) string { return fmt.Sprintf(`{"bytes":%d}`, size) }

// leave sends the start of a POST that claims a length, or none if that is negative,
// and then neither sends nor reads.
func (f *fleet) leave(bearer string, length int, start string) {
	f.t.Helper()
	conn := must(net.Dial("tcp", strings.TrimPrefix(f.url, "http://")))(f.t)
	f.t.Cleanup(func() { _ = conn.Close() })
	framing := fmt.Sprintf("Content-Length: %d\r\n\r\n", length)
	if length < 0 {
		framing = fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n", 30*mib)
	}
	must(fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nAuthorization: Bearer %s\r\n%s%s", bearer, framing, start))(f.t)
}

func (f *fleet) neverRead(bearer string, size int) {
	_, body, _ := f.stranger(mcptest.Legacy, "").request(mcpwire.MethodCallTool, toolCall("s__big", sized(size)))
	f.leave(bearer, len(body), body)
}

func awaitUsed(t testing.TB, b *budget.Budget, least, most int64) {
	t.Helper()
	waittest.Until(t, fmt.Sprintf("from %d to %d bytes in flight", least, most), func() bool {
		used := b.Stats().Used
		return least <= used && used <= most
	})
}

// hog takes all the room that a caller can get, until the function is called.
func hog(t *testing.T, b *budget.Budget, caller string) (release func()) {
	var all []*budget.Reservation
	for _, part := range []func(*budget.Reservation, context.Context) budget.Meter{(*budget.Reservation).Arguments, (*budget.Reservation).Result} {
		for full := false; !full; {
			r := new(b.Reserve(budget.Owner{Tenant: events.DefaultTenant, Caller: caller}))
			all, full = append(all, r), new(part(r, t.Context())).TryGrow(2*mib) != nil
		}
	}
	return func() {
		for _, r := range all {
			r.Release()
		}
	}
}

// sharing returns a gateway with its worker on one connection and one budget, as in serve.
func sharing(t *testing.T, b *budget.Budget) *fleet {
	f := newFleet(t, Options{})
	f.base.Worker.Shutdown(t.Context())
	w := must(workers.Start(budget.With(fleettest.Context(t), b), f.store.Conn, workers.Options{Key: f.base.Key}))(t)
	t.Cleanup(func() { w.Shutdown(t.Context()) })
	f.client = f.clientOf(events.DefaultTenant)
	return f.another(Options{Budget: b, Clients: func(context.Context, string) (*client.Client, error) { return f.client, nil }})
}

func TestACallerWithNoRoomIsToldWhetherItsCallRan(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, *budget.Budget) *fleet{
		"apart": func(t *testing.T, b *budget.Budget) *fleet { return newFleet(t, Options{Budget: b}) }, "shared": sharing,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := budget.New(32*mib, time.Millisecond)
			f := start(t, b)
			up := f.add("s", f.serving(mcptest.Legacy, "echo", "big"))
			_, bearer := f.token(access.Token{Caller: "other"})
			p, other, piped := f.connect(mcptest.Modern, "/mcp"), f.connect(mcptest.Legacy, "/mcp", bearing(bearer)), f.pipe(mcptest.Legacy)
			release := hog(t, b, access.LocalName)

			large := toolCall("s__echo", padded(2*mib))
			id, body, headers := p.request(mcpwire.MethodCallTool, large)
			chunked := must(p.send(t.Context(), http.MethodPost, io.MultiReader(strings.NewReader(body)), headers...))(t).reply()
			equal(t, "ID", chunked.Get("id").Raw, id)
			piped.ask(mcpwire.MethodCallTool, large)
			for _, result := range []gjson.Result{p.result(mcpwire.MethodCallTool, large), chunked.Get("result"), piped.next().Get("result")} {
				equal(t, "refusal", result.Get("_meta.toolberth/error").Raw, `{"code":"busy","ran":"no","retryAfterMs":1000}`)
			}
			equal(t, "runs", up.Executions("echo"), 0)
			equal(t, "a result with no room", p.call("s__big", sized(2*mib)).Get("_meta.toolberth/error").Raw, `{"code":"too-large","ran":"yes"}`)
			equal(t, "a small call", len(textOf(p.call("s__big", sized(100_000)))), 100_000)
			equal(t, "another caller's large call", textOf(other.call("s__echo", padded(2*mib))) == padded(2*mib), true)

			release()
			equal(t, "a large call once there is room", textOf(p.call("s__echo", padded(2*mib))) == padded(2*mib), true)
			awaitUsed(t, b, 0, 0)
		})
	}
}

func TestAnUnfinishedUploadCountsForWhatItSent(t *testing.T) {
	t.Parallel()
	b := budget.New(64*mib, time.Millisecond)
	f := newFleet(t, Options{Budget: b})
	f.add("s", f.serving(mcptest.Legacy, "echo"))
	_, bearer := f.token(access.Token{Caller: "one"})
	const uploads, sent = 20, 100_000
	for i := range uploads {
		f.leave(bearer, []int{30 * mib, -1}[i%2], strings.Repeat(" ", sent))
	}
	awaitUsed(t, b, uploads*sent/2, 2*uploads*sent)
	result := f.connect(mcptest.Legacy, "/mcp", bearing(bearer)).call("s__echo", padded(2*mib))
	equal(t, "the same caller's large call", textOf(result) == padded(2*mib), true)
}

func TestAClientThatStallsGivesBackWhatItHeld(t *testing.T) {
	t.Parallel()
	b := budget.New(0, 0)
	f := newFleet(t, Options{Budget: b, Stall: 300 * time.Millisecond})
	f.add("s", f.serving(mcptest.Legacy, "big"))
	_, bearer := f.token(access.Token{Caller: "one"})
	for least, stall := range map[int64]func(){
		mib:      func() { f.leave(bearer, 2*mib, strings.Repeat(" ", mib)) },
		12 * mib: func() { f.neverRead(bearer, 12*mib) },
	} {
		b.TakePeak()
		stall()
		waittest.Until(t, "the bytes to be counted", func() bool { return b.TakePeak() >= least })
		awaitUsed(t, b, 0, 0)
	}
}

func TestRevokingATokenGivesBackWhatItsClientsHeld(t *testing.T) {
	t.Parallel()
	b := budget.New(0, 0)
	f := newFleet(t, Options{Budget: b, Stall: time.Hour})
	f.add("s", f.serving(mcptest.Legacy, "big"))
	id, bearer := f.token(access.Token{Caller: "one"})
	f.leave(bearer, 2*mib, strings.Repeat(" ", mib))
	f.neverRead(bearer, 12*mib)
	awaitUsed(t, b, 14*mib, 15*mib)
	must(access.Revoke(t.Context(), f.store, f.key, events.DefaultTenant, id))(t)
	awaitUsed(t, b, 0, 0)
}
