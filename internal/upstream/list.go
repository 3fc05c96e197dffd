package upstream

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// Listing is one complete reading of a server's lists.
type Listing struct {
	Catalog *events.Catalog
	// TTL is the smallest positive ttlMs of any page, or 0.
	TTL time.Duration
}

// list is one of the lists that a server can have.
type list struct {
	kind                       events.Kind
	capability, method, member string
}

var (
	toolList   = list{events.Tool, "tools", mcpwire.MethodListTools, "tools"}
	otherLists = []list{
		{events.Prompt, "prompts", mcpwire.MethodListPrompts, "prompts"},
		{events.Resource, "resources", mcpwire.MethodListResources, "resources"},
		{events.Template, "resources", mcpwire.MethodListTemplates, "resourceTemplates"},
	}
)

// lister reads a server's lists.
type lister struct {
	life     *lifetime
	protocol *protocol
	session  *session
	encoder  *encoder
	health   *health
	overHTTP bool
	limits   func() events.Limits
	budget   *budget.Budget
	tenant   string

	// headers has, by tool, the arguments that the latest listing wants in headers.
	headers atomic.Pointer[map[string][]mcpwire.ParamHeader]
	// support has, by tool, the taskSupport of a legacy server that makes tasks.
	support atomic.Pointer[map[string]string]
}

func (r *lister) taskSupport(tool string) string {
	if byTool := r.support.Load(); byTool != nil {
		return (*byTool)[tool]
	}
	return ""
}

func (r *lister) noteTaskSupport(tools []events.Definition) {
	byTool := map[string]string{}
	for _, tool := range tools {
		if support := mcpwire.TaskSupport(gjson.Parse(string(tool.JSON))); support != "" {
			byTool[strings.Clone(tool.Name)] = strings.Clone(support)
		}
	}
	r.support.Store(&byTool)
}

// paramHeaders returns the arguments that a call must repeat in headers.
func (r *lister) paramHeaders(call Request) []mcpwire.ParamHeader {
	if byTool := r.headers.Load(); byTool != nil && call.Method == mcpwire.MethodCallTool {
		return (*byTool)[call.Name]
	}
	return nil
}

func (r *lister) list(ctx context.Context) (Listing, *Error) {
	p := r.session.freshProfile(ctx)
	listing := Listing{Catalog: &events.Catalog{
		Tools: []events.Definition{}, Instructions: p.instructions,
		Capabilities: events.Raw(p.capabilities), ServerInfo: events.Raw(p.serverInfo),
	}}
	left := r.limits().MaxListingBytes
	held := r.budget.Reserve(budget.Owner{Tenant: r.tenant, Listings: true})
	defer held.Release()

	// Some servers have tools without saying so.
	tools, err := r.readList(ctx, toolList, left, &held)
	switch {
	case err == nil:
		left -= listing.add(tools)
		listing.Catalog.Meta = events.Raw(tools.meta)
	case tools.pages > 0 || p.declares("tools") || !unknownMethod(err):
		return Listing{}, err
	}
	for _, l := range otherLists {
		if !p.declares(l.capability) {
			continue
		}
		share, cancel := halfOf(ctx)
		w, err := r.readList(share, l, left, &held)
		cancel()
		switch {
		case err == nil:
			left -= listing.add(w)
		case ctx.Err() != nil || r.life.failure() != nil || err.crowded:
			return Listing{}, err
		case l.kind != events.Template || w.pages > 0 || !unknownMethod(err): // templates are optional
			listing.Catalog.Skipped = append(listing.Catalog.Skipped, events.Skipped{Kind: l.kind, Listing: true, Reason: err.Message})
		}
	}
	r.headers.Store(new(tools.headers))
	if p.tasks {
		r.noteTaskSupport(tools.definitions)
	}
	return listing, nil
}

func (l *Listing) add(w *walk) (size int) {
	list := l.Catalog.Of(w.kind)
	*list = append(*list, w.definitions...)
	l.Catalog.Skipped = append(l.Catalog.Skipped, w.skipped...)
	l.TTL = shorterTTL(l.TTL, w.ttl)
	return w.size
}

// halfOf gives a lesser list half of the time left, so that one that hangs does
// not take the tools with it.
func halfOf(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)/2)
	}
	return context.WithCancel(ctx)
}

func unknownMethod(err *Error) bool {
	return err.code == jsonrpc.CodeMethodNotFound || err.Cause == events.CauseHTTP && err.status == http.StatusNotImplemented
}

// readList reads one list whole, starting over once if a cursor is refused. The
// walk that it returns is never nil.
func (r *lister) readList(ctx context.Context, l list, left int, held *budget.Reservation) (*walk, *Error) {
	for restarted := false; ; restarted = true {
		w := newWalk(l, r.overHTTP && r.protocol.modern())
		err := r.readPages(ctx, w, left, held)
		if err == nil {
			return w, nil
		}
		if restarted || w.pages == 0 || !err.rejected() {
			err = err.during(l.method)
			if err.Server != nil {
				err.Cause = events.CauseListing
			}
			return w, err
		}
	}
}

func (r *lister) readPages(ctx context.Context, w *walk, left int, held *budget.Reservation) *Error {
	limits := r.limits()
	followed := map[string]bool{}
	for cursor := ""; ; {
		// An empty cursor is valid, but some servers mean "the end" by it.
		doubtful := cursor == `""`
		x := r.encoder.harmless(w.method, rawjson.Object(rawjson.Set("cursor", cursor)))
		x.listing, x.limit = true, left-w.size
		if doubtful {
			x.limit = left // it may be the first page again
		}
		timed, cancel := context.WithTimeout(ctx, limits.Page.Std())
		x.room = held.Result(timed)
		got, err := r.health.request(timed, x)
		cancel()
		switch {
		case err != nil && err.crowded:
			return &Error{Cause: err.Cause, Message: "there was no room for the listing in the memory that --max-in-flight allows", crowded: true}
		case err != nil && err.Cause == events.CauseSizeCap:
			return listingTooLarge(limits)
		case err != nil && doubtful && err.rejected():
			return nil
		case err != nil:
			return err
		}
		p, err := parsePage(got.json, w.member)
		switch {
		case doubtful && (err != nil || !w.gainsFrom(p)):
			return nil
		case err != nil:
			return err
		}
		w.add(p)
		cursor = p.next
		switch {
		case w.size > left:
			return listingTooLarge(limits)
		case w.pages > limits.MaxPages || w.pages == limits.MaxPages && cursor != "" && cursor != `""`:
			return errorf(events.CausePageCap, "the list has more than %d pages; raise maxPages if that is right", limits.MaxPages)
		case cursor == "":
			return nil
		case followed[cursor]:
			return errorf(events.CauseCursorLoop, "page %d repeats an earlier cursor, so the list would never end", w.pages)
		}
		followed[cursor] = true
	}
}

func listingTooLarge(l events.Limits) *Error {
	return errorf(events.CauseSizeCap, "the listing is over the limit of %d bytes; raise maxListingBytes if that is right", l.MaxListingBytes)
}
