package catalog

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/toolset"
)

// bytesPerToken is the rule of thumb for English and JSON. Each model's tokenizer differs.
const bytesPerToken = 4

// Cost is what tools take of a model's context, as /mcp offers them to it.
type Cost struct {
	BytesPerToken int       `json:"bytesPerToken" jsonschema:"What tokens are estimated by"`
	Total         Size      `json:"total"`
	Servers       []Size    `json:"servers"`
	Toolsets      []Size    `json:"toolsets"`
	Tools         []Size    `json:"tools,omitempty" jsonschema:"Each tool, if one server was asked about"`
	Warnings      []Warning `json:"warnings"`
}

// Size is the cost of one server, tool set or tool, or of all together.
type Size struct {
	Name             string `json:"name,omitempty"`
	Tools            int    `json:"tools"`
	Bytes            int    `json:"bytes" jsonschema:"Of the tools' definitions"`
	InstructionBytes int    `json:"instructionBytes"`
	EstimatedTokens  int    `json:"estimatedTokens" jsonschema:"Of both"`
}

func (s Size) estimated() Size {
	s.EstimatedTokens = (s.Bytes + s.InstructionBytes + bytesPerToken - 1) / bytesPerToken
	return s
}

// CostQuery says what to measure.
type CostQuery struct {
	// Server, if set, is the only server.
	Server string
	// Toolsets are each measured too.
	Toolsets []*toolset.Set
}

// Standalone returns a client's merged catalog for one look, with the default names.
func Standalone(c *client.Client) *Tenant {
	t := newTenant(c, DefaultNameLength, slog.New(slog.DiscardHandler))
	t.servers.standalone = true
	t.servers.all() // so that every shortened name is known
	return t
}

// Cost measures what the caller may see. It fails for a server that is not there, and if ctx
// ends before its turn has come.
func (v View) Cost(ctx context.Context, q CostQuery) (cost Cost, err error) {
	var entries []*entry
	if q.Server == "" {
		entries = v.servers(ctx)
	} else if e := v.server(ctx, q.Server); e == nil {
		return cost, events.Errorf(events.UnknownServer, "there is no server %q", q.Server)
	} else if e.listed() {
		entries = []*entry{e}
	}
	err = v.tenant.pacer.Do(ctx, v.Caller.ID, func() int {
		cost = meter{v}.cost(ctx, entries, q)
		return 0
	})
	return cost, err
}

// meter measures what a view offers to a model.
type meter struct{ view View }

func (m meter) cost(ctx context.Context, entries []*entry, q CostQuery) Cost {
	cost := Cost{BytesPerToken: bytesPerToken, Total: m.sizeOf("", entries), Servers: []Size{}, Toolsets: []Size{}, Warnings: []Warning{}}
	if q.Server == "" {
		cost.Total = m.withReader(ctx, cost.Total)
		cost.Warnings = append(cost.Warnings, tooMany(Warning{}, "/mcp", cost.Total.Tools)...)
	}
	for _, e := range entries {
		size := m.sizeOf(e.server, []*entry{e})
		cost.Servers = append(cost.Servers, size)
		cost.Warnings = append(cost.Warnings, tooMany(Warning{Server: e.server}, fmt.Sprintf("server %q", e.server), size.Tools)...)
		for _, it := range m.view.offeredToModel(e) {
			cost.Warnings = append(cost.Warnings, refusalsOf(e.server, it)...)
			if q.Server != "" {
				cost.Tools = append(cost.Tools, Size{Name: it.own, Tools: 1, Bytes: len(it.json)}.estimated())
			}
		}
	}
	for _, set := range q.Toolsets {
		within := m
		within.view.Caller = m.view.Caller.Within(toolset.Fixed(set))
		size := within.sizeOf(set.Name, entries)
		if q.Server == "" {
			size = within.withReader(ctx, size)
		}
		cost.Toolsets = append(cost.Toolsets, size)
		cost.Warnings = append(cost.Warnings, tooMany(Warning{Toolset: set.Name}, fmt.Sprintf("tool set %q", set.Name), size.Tools)...)
	}
	return cost
}

// sizeOf measures the view of those servers.
func (m meter) sizeOf(name string, entries []*entry) Size {
	size := Size{Name: name}
	var seen []*entry
	for _, e := range entries {
		if !m.view.sees(e.server) {
			continue
		}
		seen = append(seen, e)
		for _, it := range m.view.offeredToModel(e) {
			size.Tools++
			size.Bytes += len(it.json)
		}
	}
	size.InstructionBytes = len(m.view.instructions(seen))
	return size.estimated()
}

// withReader adds the gateway's own tool for stored results, if the view has that.
func (m meter) withReader(ctx context.Context, size Size) Size {
	if reader, ok := m.view.Spills().Reader(ctx); ok {
		size.Tools++
		size.Bytes += len(reader.Definition())
	}
	return size.estimated()
}
