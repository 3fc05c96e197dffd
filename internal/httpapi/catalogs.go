package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
)

const (
	defaultFound, maxFound = 10, 1000
	maxQueryBytes          = 4 << 10
)

// Tool is a tool on offer, under its server's own name for it.
type Tool struct {
	Server     string     `json:"server"`
	Name       string     `json:"name"`
	Stale      bool       `json:"stale,omitempty"`
	Definition events.Raw `json:"definition"`
}

// Comparison is how two catalogs differ.
type Comparison struct {
	admin.Comparison
	Definitions events.Catalog `json:"definitions" jsonschema:"What was added or changed, as it is in the newer catalog"`
}

// Approval names a held change.
type Approval struct {
	Digest string `json:"digest" jsonschema:"That of the change that was reviewed"`
	Caller string `json:"caller,omitempty" jsonschema:"Whose own catalog it is in"`
}

func listTools(ctx context.Context, x *exchange) (err error) {
	servers := make([]admin.Server, 1)
	if x.query.Has("server") {
		servers[0], err = x.tenant.Server(ctx, x.query.Get("server"), true)
	} else {
		servers, err = x.tenant.Servers(ctx, true)
	}
	if err != nil {
		return err
	}
	tools := list{x: x}
	for _, s := range servers {
		for _, d := range s.Catalog.Tools {
			if err := tools.add(ctx, Tool{s.Name, d.Name, s.Stale, d.JSON}); err != nil {
				return err
			}
		}
	}
	return tools.end()
}

func searchTools(ctx context.Context, x *exchange) error {
	words, limit := x.query.Get("q"), cmp.Or(x.query.number("limit"), defaultFound)
	if words == "" || len(words) > maxQueryBytes {
		return badRequest("q must have the words to look for, in at most %d bytes", maxQueryBytes)
	}
	found, err := x.Search(ctx, x.caller, words, int(min(limit, maxFound)))
	return replyList(ctx, x, found, err)
}

func getCatalog(ctx context.Context, x *exchange) error {
	server, err := x.tenant.Server(ctx, x.server(), true)
	if err == nil && x.query.Has("revision") {
		server.Catalog, err = x.tenant.CatalogAt(ctx, x.server(), x.query.number("revision"))
	}
	if err != nil {
		return err
	}
	return x.replyLarge(ctx, server.Catalog)
}

func listRevisions(ctx context.Context, x *exchange) error {
	history, err := x.tenant.History(ctx, x.server())
	return replyList(ctx, x, history, err)
}

func compareRevisions(ctx context.Context, x *exchange) error {
	server, err := x.tenant.Server(ctx, x.server(), false)
	if err != nil {
		return err
	}
	c, err := x.tenant.Compare(ctx, x.server(), x.query.number("from"), cmp.Or(x.query.number("to"), server.Revision))
	if err != nil {
		return err
	}
	return x.replyLarge(ctx, Comparison{*c, *c.Definitions()})
}

func getHeld(ctx context.Context, x *exchange) error {
	c, err := x.tenant.Held(ctx, x.server(), x.query.Get("caller"))
	if errors.Is(err, client.ErrNothingHeld) {
		return x.replyNothing(http.StatusNoContent)
	} else if err != nil {
		return err
	}
	return x.replyLarge(ctx, Comparison{*c, *c.Definitions()})
}

func approveChange(ctx context.Context, x *exchange) error {
	approval, err := decode[Approval](ctx, x, maxSmallBytes)
	if err != nil {
		return err
	} else if approval.Digest == "" {
		return badRequest(`"digest" must name the change that was reviewed`)
	}
	noWait := x.query.flag("noWait")
	if err := x.tenant.Approve(ctx, x.server(), approval.Caller, approval.Digest, !noWait); err != nil {
		return err
	} else if noWait {
		return x.replyNothing(http.StatusAccepted)
	}
	return x.replyNothing(http.StatusNoContent)
}
