package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/toolberth/toolberth/internal/search"
)

// maxOverview bounds the names of servers, which a client puts before its model with every turn.
const maxOverview = 1000

// Overview names the servers that have tools to search, or is "" if there are none.
func (s Searcher) Overview(ctx context.Context) string {
	var names []string
	size, more := 0, 0
	for _, e := range s.view.servers(ctx) {
		tools := len(s.view.offeredToModel(e))
		if tools == 0 {
			continue
		}
		name := fmt.Sprintf("%s (%d)", s.nameOf(e), tools)
		size += len(name) + len(", ")
		if size <= maxOverview {
			names = append(names, name)
		} else {
			more++
		}
	}
	if more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// nameOf returns the name by which the client knows a server.
func (s Searcher) nameOf(e *entry) string {
	if s.view.local != nil {
		return s.view.local.projects.nameOf(e.server)
	}
	return e.server
}

// MayHaveReadOnly reports false if the view is known to have tools, and none that is read-only.
// Some clients list only once, perhaps before a server has.
func (s Searcher) MayHaveReadOnly(ctx context.Context) bool {
	for server := range s.view.tenant.client.Snapshot().Servers() {
		if !server.Status().Listed && s.view.sees(server.Name()) {
			return true
		}
	}
	tools := 0
	for _, e := range s.view.servers(ctx) {
		for _, it := range s.view.offeredToModel(e) {
			if search.ReadOnly(it.json) {
				return true
			}
			tools++
		}
	}
	return tools == 0
}
