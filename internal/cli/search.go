package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/cli/display"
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
	limit := cmd.Flags().Int("limit", 10, "most `tools` to show")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *limit < 1 {
			return usagef("--limit must be 1 or more")
		}
		return conn.within(string(set)).withBackend(cmd.Context(), nil, func(b backend) error {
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
