// Package dashboard serves the web page that shows a fleet and mends it.
//
// The page is plain ES modules and CSS, embedded from ui/. It keeps no session
// here: every request bears the viewer's token, so any gateway can answer it.
// The routes under /ui/ are private to the page of the same build.
//
// All viewers of a tenant share one hub, which follows the tenant's servers and
// events and samples their calls. A viewer's stream is cut from the hub, down to
// what the token covers and the page shows. What a viewer may see and call is asked
// in viewer.go, and what it may do to a server in package admin.
package dashboard

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// maxViewers bounds one tenant's open pages. Each costs a share of the hub's time,
// and a server's page a consumer of the event stream.
const maxViewers = 100

// Options configure a [Dashboard]. Clients, Store, Directory, Key and Cost are required.
type Options struct {
	// Clients returns a tenant's client, which needs the fleet key. It is called
	// for every request, and the client stays its maker's to close.
	Clients func(ctx context.Context, tenant string) (*client.Client, error)
	// Store is where past events are read.
	Store     *store.Store
	Directory *access.Directory
	// Key opens the tool sets.
	Key *seal.Key
	// Cost is [gateway.Gateway.Cost].
	Cost func(ctx context.Context, caller *access.Caller, q gateway.CostQuery) (gateway.Cost, error)
	// Open is who a viewer with no token is, as under --no-auth. Nil has all sign in.
	Open *access.Caller
	// Budget, if set, counts the arguments and results of calls.
	Budget *budget.Budget
	// Stall cuts off a viewer who has made no progress for so long; 30 s by default.
	Stall time.Duration
	// Draining is closed when the process begins to stop, and withdraws the calls that await approval.
	Draining <-chan struct{}
}

// Dashboard is the handler of the page, to be mounted at "/".
type Dashboard struct {
	options  Options
	routes   http.Handler
	receipts receipts
	// step is the time between samples, and linger how long a hub outlives its
	// last viewer, so that a reload or a glance elsewhere keeps the plots.
	step, linger time.Duration

	ctx  context.Context // ends with Close
	stop context.CancelFunc
	// mu guards hubs, and orders starting a goroutine against Close waiting for all.
	mu      sync.Mutex
	hubs    map[string]*hub
	running sync.WaitGroup
}

// New returns a dashboard. It does no work while nobody looks at it.
func New(o Options) *Dashboard {
	d := &Dashboard{options: o, step: 2 * time.Second, linger: 2 * time.Minute, hubs: map[string]*hub{}}
	d.ctx, d.stop = context.WithCancel(context.Background())

	mux := http.NewServeMux()
	serveFiles(mux)
	route := func(method, name string, h http.HandlerFunc) {
		mux.Handle(method+" /ui/api/"+name, fromPage(o.Directory.Require(o.Open, d.guarded(h))))
	}
	action := func(name string, h http.HandlerFunc) { route("POST", name, d.receipts.once(charged(h))) }
	route("GET", "receipt", looking(d.receipts.show))
	route("GET", "me", looking(d.me))
	route("GET", "live", looking(d.live))
	route("GET", "toolsets", looking(d.toolsets))
	route("GET", "cost", looking(d.cost))
	route("GET", "catalog", d.about(catalog))
	route("GET", "definition", d.about(definition))
	route("GET", "history", d.about(history))
	route("GET", "diff", d.about(revisionDiff))
	route("GET", "held", d.about(held))
	action("call", d.about(d.call))
	action("refresh", d.about(job(events.Refresh)))
	action("reconnect", d.about(job(events.Reconnect)))
	action("approve", d.about(approve))
	route("GET", "approvals", onApprovals(d, listApprovals))
	route("GET", "approval", onApprovals(d, getApproval))
	action("allow", onApprovals(d, decideApproval(true)))
	action("deny", onApprovals(d, decideApproval(false)))
	route("GET", "tasks", onTasks(d, listTasks))
	route("GET", "task", onTasks(d, getTask))
	action("cancel-task", onTasks(d, cancelTask))
	d.routes = secured(mux)
	return d
}

// ServeHTTP implements http.Handler.
func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) { d.routes.ServeHTTP(w, r) }

// Close ends the live streams, and waits for the dashboard's own goroutines. Until
// then only the end of its request's context ends a stream on shutdown.
func (d *Dashboard) Close() {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.running.Wait()
}

func (d *Dashboard) me(w http.ResponseWriter, r *http.Request) {
	c, connections := viewerOf(r), ""
	if access.IsPerson(c.Name) {
		connections = registry.ConnectionsPath
	}
	reply(w, http.StatusOK, struct {
		Name   string      `json:"name"`
		Tenant string      `json:"tenant"`
		Role   access.Role `json:"role"`
		Step   int64       `json:"step"`
		// Connections is the page of a person's own accounts.
		Connections string `json:"connections,omitempty"`
	}{c.Shown(), c.Tenant, c.Role, d.step.Milliseconds(), connections})
}

// join returns the tenant's hub, which runs until a while after every viewer has left.
func (d *Dashboard) join(tenant string, c *client.Client) (h *hub, leave func(), err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return nil, nil, events.Errorf(events.Unavailable, "the gateway is shutting down")
	}
	if h = d.hubs[tenant]; h == nil || h.client != c {
		h = newHub(c)
		d.hubs[tenant] = h
		d.running.Go(func() { d.host(tenant, h) })
	}
	if h.viewers >= maxViewers {
		return nil, nil, events.Errorf(events.Busy, "tenant %q already has %d pages open on this gateway: close some", tenant, maxViewers)
	}
	h.viewers++
	return h, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		h.viewers--
		h.left = time.Now()
	}, nil
}

// host runs a hub until it is deserted, its client closes or the dashboard does.
func (d *Dashboard) host(tenant string, h *hub) {
	ctx, stop := context.WithCancel(d.ctx)
	var parts sync.WaitGroup
	parts.Go(func() { h.watch(ctx); stop() })
	parts.Go(func() { h.sample(ctx, d.step) })
	parts.Go(func() { h.feed.follow(ctx, d.options.Store, h.client, events.Token(tenant)) })
	for !d.retire(ctx, tenant, h) {
		select {
		case <-ctx.Done():
		case <-time.After(d.step):
		}
	}
	stop()
	parts.Wait()
	close(h.done)
}

// retire forgets the hub if it should end. Deciding under the lock means that
// no viewer can join a hub that is about to.
func (d *Dashboard) retire(ctx context.Context, tenant string, h *hub) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if ctx.Err() == nil && (h.viewers > 0 || time.Since(h.left) < d.linger) {
		return false
	}
	if d.hubs[tenant] == h {
		delete(d.hubs, tenant)
	}
	return true
}
