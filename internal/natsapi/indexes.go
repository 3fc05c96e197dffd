package natsapi

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/search"
)

// indexIdle is how long an index stays after its last search.
const indexIdle = 5 * time.Minute

// indexes has the search index of each catalog that was searched lately. The zero value is ready.
type indexes struct{ byKey sync.Map }

type indexKey struct {
	tenant, server string
	// digest is set for a caller's own catalog, of which a server may have many.
	digest string
}

// index is used only in its tenant's turn.
type index struct {
	*search.Index
	tools []events.Definition
	// It is of this catalog and these settings, and source was last seen to have them.
	digest, specSum string
	source          *client.Server
	expiry          *time.Timer
}

func (xs *indexes) of(tenant string, s searched) *index {
	key, digest := indexKey{tenant: tenant, server: s.name}, s.Status().Digest
	if s.private {
		key.digest = digest
	}
	if known, ok := xs.byKey.Load(key); ok {
		x := known.(*index)
		if x.source == s.Server || x.digest == digest && x.specSum == s.Record().SpecSum {
			x.source = s.Server
			x.expiry.Reset(indexIdle)
			return x
		}
		x.expiry.Stop()
	}
	x := newIndex(s)
	x.expiry = time.AfterFunc(indexIdle, func() { xs.byKey.CompareAndDelete(key, x) })
	xs.byKey.Store(key, x)
	return x
}

// newIndex takes in the names and descriptions that the server's entry gives, as the gateway does.
func newIndex(s searched) *index {
	record := s.Record()
	x := &index{digest: s.Status().Digest, specSum: record.SpecSum, source: s.Server}
	if record.Runs() {
		x.tools = slices.SortedFunc(s.Tools(), func(a, b events.Definition) int { return strings.Compare(a.Name, b.Name) })
		x.tools = slices.DeleteFunc(x.tools, func(tool events.Definition) bool { return mcpwire.AppOnly(string(tool.JSON)) })
	}
	named := make([]events.Definition, len(x.tools))
	for i, tool := range x.tools {
		if description, ok := record.View.Describe[tool.Name]; ok {
			x.tools[i].JSON = events.Raw(rawjson.With(gjson.Parse(string(tool.JSON)), rawjson.Set("description", rawjson.Quote(description))))
		}
		named[i] = events.Definition{Name: tool.Name + " " + record.View.Rename[tool.Name], JSON: x.tools[i].JSON}
	}
	x.Index = search.NewIndex(s.name, named)
	return x
}
