package natsapi

import (
	"cmp"
	"context"
	"strings"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/search"
)

const maxFound = 100

// found is a tool that a search found.
type found struct {
	Server      string  `json:"server"`
	Tool        string  `json:"tool"`
	Description string  `json:"description"`
	Score       float64 `json:"score"`
	ReadOnly    bool    `json:"readOnly,omitempty"`
}

// searched is a server as the caller has it.
type searched struct {
	*client.Server
	name    string
	private bool
}

func searchVerb(ctx context.Context, x *exchange) (response, error) {
	switch {
	case strings.TrimSpace(x.Query) == "" || len(x.Query) > search.MaxQueryBytes:
		return response{}, badRequest(`search needs a "query" of at most %d bytes`, search.MaxQueryBytes)
	case x.Limit < 0:
		return response{}, badRequest(`"limit" cannot be negative`)
	case x.URL != "":
		return response{}, badRequest(`search takes no "url"`)
	}
	servers, err := x.toSearch(ctx)
	if err != nil || len(servers) == 0 {
		return response{Tools: []found{}}, err
	}
	q := search.Query{Text: x.Query, Limit: min(cmp.Or(x.Limit, search.DefaultLimit), maxFound)}
	if x.meaning != nil {
		q.Vector = x.meaning.OfQuery(ctx, x.tenant, x.Query)
	}
	var tools []found
	err = x.pacer().Do(ctx, x.caller.ID, func() int {
		tools = x.rank(q, servers)
		return 0
	})
	return response{Tools: tools}, err
}

// toSearch returns the servers whose tools are on offer to the caller: all, or the one that it names.
func (x *exchange) toSearch(ctx context.Context) (servers []searched, err error) {
	known := x.Server == ""
	for s := range x.client.Snapshot().Servers() {
		if x.Server != "" && x.Server != s.Name() || !x.caller.May(access.See, access.Server(s.Name())) {
			continue
		}
		known = true
		own, err := s, error(nil)
		if s.Status().Sharing != "" {
			own, err = x.own(ctx, s)
		}
		if err == nil && own.Status().Listed && !own.Status().Expired {
			servers = append(servers, searched{own, s.Name(), own != s})
		}
	}
	if !known {
		return nil, rpc.ErrNoServer(x.tenant, x.Server)
	}
	return servers, nil
}

func (x *exchange) rank(q search.Query, servers []searched) []found {
	sources, indexes := make([]search.Source, len(servers)), make([]*index, len(servers))
	for i, s := range servers {
		index := x.indexes.of(x.tenant, s)
		indexes[i], sources[i] = index, search.Source{Index: index.Index, Keep: func(tool int) bool {
			return x.caller.May(access.See, access.Tool(s.name, index.tools[tool].Name))
		}}
		if q.Vector != nil {
			sources[i].Vectors = x.meaning.OfTools(x.tenant, index.Texts(), q.Vector, s.private)
		}
	}
	hits, _ := search.Rank(q, sources)
	tools := make([]found, len(hits))
	for i, hit := range hits {
		tool := indexes[hit.Source].tools[hit.Tool]
		tools[i] = found{servers[hit.Source].name, tool.Name, search.Brief(string(tool.JSON)), hit.Score, search.ReadOnly(string(tool.JSON))}
	}
	return tools
}
