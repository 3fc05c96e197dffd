package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
)

// ToolUse is one caller's use of one tool, as far back as the audit stream goes.
type ToolUse struct {
	Tool   string `json:"tool"`
	Caller string `json:"caller"`
	// Person is what people call a caller who signed in at an identity provider.
	Person string    `json:"person,omitempty"`
	Calls  int       `json:"calls"`
	Last   time.Time `json:"last"`
}

// ToolUses returns who has called those tools of a server, by tool and with the busiest caller
// first. A call that was denied, or named no tool on offer, does not count. With an error
// comes what was read before it.
func (c *Client) ToolUses(ctx context.Context, server string, tools []string) ([]ToolUse, error) {
	wanted, uses := map[string]bool{}, map[[2]string]ToolUse{}
	for _, tool := range tools {
		wanted[tool] = true
	}
	err := audit.Read(ctx, c.store, audit.Query{Tenant: c.mirror.tenant, Server: server}, func(r audit.Record) bool {
		refused := r.Outcome == string(events.Denied) || r.Outcome == string(events.UnknownTool)
		if r.Act == "tools/call" && wanted[r.Name] && !refused {
			key := [2]string{r.Name, r.Caller}
			use := ToolUse{Tool: r.Name, Caller: r.Caller, Person: r.Person, Calls: uses[key].Calls + 1, Last: r.Time}
			if uses[key].Last.After(r.Time) { // a record is written when its call ends
				use.Last = uses[key].Last
			}
			uses[key] = use
		}
		return true
	})
	return slices.SortedFunc(maps.Values(uses), func(a, b ToolUse) int {
		return cmp.Or(strings.Compare(a.Tool, b.Tool), b.Calls-a.Calls, strings.Compare(a.Caller, b.Caller))
	}), err
}
