package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/gateway"
)

func (d direct) Cost(ctx context.Context, server string) (gateway.Cost, error) {
	q := gateway.CostQuery{Server: server}
	sets, err := d.toolsets(ctx)
	if err != nil { // servers' tools can be read without the fleet key
		d.log.Warn("tool sets are left out", "error", err)
	} else if q.Toolsets, err = sets.ToMeasure(ctx); err != nil {
		return gateway.Cost{}, err
	}
	return gateway.CostOf(ctx, d.client, d.caller, q)
}

// printCost shows what servers take of a model's context: the one that args name, or else all.
func printCost(ctx context.Context, ui *console, b backend, servers []admin.Server, args []string, asJSON bool) error {
	server := ""
	if len(args) > 0 {
		server = args[0]
	}
	cost, err := b.Cost(ctx, server)
	if err != nil {
		return err
	}
	defer remarkOnCatalogs(ui, servers, nil, nil)
	if asJSON {
		return ui.out.JSON(cost)
	}
	bySize := largestFirst(cost.Servers)
	if server == "" {
		cost.Total.Name = "(all)"
		bySize = append(bySize, cost.Total)
	}
	ui.out.Table(sizeTable("SERVER", bySize))
	if len(cost.Toolsets) > 0 {
		ui.out.Printf("\n")
		ui.out.Table(sizeTable("TOOLSET", largestFirst(cost.Toolsets)))
	}
	if len(cost.Tools) > 0 {
		table := display.NewTable("TOOL", "BYTES", "~TOKENS")
		for _, s := range largestFirst(cost.Tools) {
			table.Add(s.Name, s.Bytes, s.EstimatedTokens)
		}
		ui.out.Printf("\n")
		ui.out.Table(table)
	}
	ui.out.Printf("\nSizes are in bytes, as /mcp offers them to a model. Tokens are an estimate, at %d bytes each.\n", cost.BytesPerToken)
	for _, w := range cost.Warnings {
		ui.out.Printf("%s: %s\n", display.Yellow.Of("warning"), w.Message)
	}
	return nil
}

func largestFirst(sizes []gateway.Size) []gateway.Size {
	return slices.SortedStableFunc(slices.Values(sizes), func(a, b gateway.Size) int { return cmp.Compare(b.EstimatedTokens, a.EstimatedTokens) })
}

func sizeTable(heading string, sizes []gateway.Size) *display.Table {
	table := display.NewTable(heading, "TOOLS", "BYTES", "INSTRUCTIONS", "~TOKENS")
	for _, s := range sizes {
		table.Add(s.Name, s.Tools, s.Bytes, s.InstructionBytes, s.EstimatedTokens)
	}
	return table
}
