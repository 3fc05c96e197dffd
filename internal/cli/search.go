package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/embeddings"
	"github.com/toolberth/toolberth/internal/search"
)

func searchCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search WORDS...",
		Short: "Find tools by their names, descriptions and parameters",
		Long: `Find tools by their names, descriptions and parameters, best first. It is the
search that agents get at /mcp?mode=search.`,
		Example: `  toolberth search create issue
  toolberth search --json --limit 3 screenshot`,
		Args: func(cmd *cobra.Command, args []string) error {
			return takes("WORDS")(cmd, args[:min(len(args), 1)])
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var set toolsetFlag
	set.add(cmd, "only what the tool set of this `name` has")
	asJSON := jsonFlag(cmd)
	limit := cmd.Flags().Int("limit", search.DefaultLimit, "most `tools` to show")
	var meaning embeddingsFlags
	meaning.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *limit < 1 {
			return usagef("--limit must be 1 or more")
		}
		return conn.within(string(set)).withSearch(cmd.Context(), meaning, func(b backend) error {
			query := strings.Join(args, " ")
			found, err := b.Search(cmd.Context(), query, *limit)
			switch {
			case err != nil:
				return err
			case *asJSON:
				return ui.out.JSON(found)
			case len(found) == 0 && hasNoServers(cmd.Context(), b):
				ui.printNoServers(conn.tenant())
			case len(found) == 0:
				ui.errOut.Printf("No tool matches %q.\n", query)
			default:
				table := display.NewTable("SERVER", "TOOL", "DESCRIPTION")
				for _, tool := range found {
					table.Add(tool.Server, tool.Tool, tool.Description)
				}
				ui.out.Table(table)
			}
			return nil
		})
	}
	return cmd
}

// withSearch is withBackend for a search, which with an endpoint first embeds what the fleet has not.
func (conn connector) withSearch(ctx context.Context, flags embeddingsFlags, run func(backend) error) error {
	const catchUpTimeout = 2 * time.Minute
	endpoint, err := flags.endpoint()
	switch {
	case err != nil:
		return err
	case endpoint == nil:
		return conn.withBackend(ctx, nil, run)
	case conn.overHTTP():
		return usagef("with --url the gateway searches; give --embeddings-url to that")
	}
	return conn.withBackend(ctx, nil, func(b backend) error {
		d := b.(direct)
		service := embeddings.New(endpoint, d.fleet.Store, conn.log)
		defer service.Close()
		catchUp, cancel := context.WithTimeout(ctx, catchUpTimeout)
		defer cancel()
		service.CatchUp(catchUp, conn.tenant())
		d.meaning = service
		return run(d)
	})
}
