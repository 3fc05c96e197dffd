package upstream

import (
	"context"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/events"
)

// profileAge is how long what a modern server said about itself is trusted. It
// has no session, so it can be replaced without the connection noticing.
const profileAge = 30 * time.Second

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
	toolList   = list{events.Tool, "tools", "tools/list", "tools"}
	otherLists = []list{
		{events.Prompt, "prompts", "prompts/list", "prompts"},
		{events.Resource, "resources", "resources/list", "resources"},
		{events.Template, "resources", "resources/templates/list", "resourceTemplates"},
	}
)

// List reads every page of the server's lists, never from a cache. It fails if
// the tools cannot be read whole; another list that cannot is left out and noted
// in Catalog.Skipped. The deadline for the whole listing is ctx's.
func (c *Conn) List(ctx context.Context) (Listing, error) {
	c.refreshProfile(ctx)
	p := c.profile.Load()
	listing := Listing{Catalog: &events.Catalog{
		Tools: []events.Definition{}, Instructions: p.instructions,
		Capabilities: events.Raw(p.capabilities), ServerInfo: events.Raw(p.serverInfo),
	}}
	budget := c.opts.Limits().MaxListingBytes

	// Some servers have tools without saying so.
	tools, err := c.readList(ctx, toolList, budget)
	switch {
	case err == nil:
		budget -= listing.add(tools)
		listing.Catalog.Meta = events.Raw(tools.meta)
	case tools.pages > 0 || p.declares("tools") || !unknownMethod(err):
		return Listing{}, err
	}
	for _, l := range otherLists {
		if !p.declares(l.capability) {
			continue
		}
		share, cancel := halfOf(ctx)
		w, err := c.readList(share, l, budget)
		cancel()
		switch {
		case err == nil:
			budget -= listing.add(w)
		case ctx.Err() != nil || c.failure() != nil:
			return Listing{}, err
		case l.kind != events.Template || w.pages > 0 || !unknownMethod(err): // templates are optional
			listing.Catalog.Skipped = append(listing.Catalog.Skipped, events.Skipped{Kind: l.kind, Listing: true, Reason: err.Message})
		}
	}
	c.paramHeaders.Store(new(tools.headers))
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

func (c *Conn) refreshProfile(ctx context.Context) {
	if !c.modern() || time.Since(c.profile.Load().at) < profileAge {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, c.opts.Limits().Probe.Std())
	defer cancel()
	// If this fails, the listing that follows tells whether it matters.
	if raw, err := c.attempt(ctx, c.ping()); err == nil {
		c.learnDiscovered(raw)
	}
}

// readList reads one list whole, starting over once if a cursor is refused. The
// walk that it returns is never nil.
func (c *Conn) readList(ctx context.Context, l list, budget int) (*walk, *Error) {
	for restarted := false; ; restarted = true {
		w := newWalk(l, c.transport == events.HTTP && c.modern())
		err := c.readPages(ctx, w, budget)
		if err == nil {
			return w, nil
		}
		if restarted || w.pages == 0 || !err.rejected() {
			if err = err.during(l.method); err.Server != nil {
				err.Cause = events.CauseListing
			}
			return w, err
		}
	}
}

func (c *Conn) readPages(ctx context.Context, w *walk, budget int) *Error {
	limits := c.opts.Limits()
	followed := map[string]bool{}
	for cursor := ""; ; {
		// An empty cursor is valid, but some servers mean "the end" by it.
		doubtful := cursor == `""`
		x := c.harmless(w.method, withMembers(noMeta, member{"cursor", cursor}))
		x.listing = true
		if x.limit = budget - w.size; doubtful {
			x.limit = budget // it may be the first page again
		}
		timed, cancel := context.WithTimeout(ctx, limits.Page.Std())
		raw, err := c.request(timed, x)
		cancel()
		switch {
		case err != nil && err.Cause == events.CauseSizeCap:
			return listingTooLarge(limits)
		case err != nil && doubtful && err.rejected():
			return nil
		case err != nil:
			return err
		}
		p, err := parsePage(raw, w.member)
		switch {
		case doubtful && (err != nil || !w.gainsFrom(p)):
			return nil
		case err != nil:
			return err
		}
		w.add(p)
		switch cursor = p.next; {
		case w.size > budget:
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
