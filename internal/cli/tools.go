package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/mend"
	"github.com/toolberth/toolberth/internal/shell"
)

var allKinds = []events.Kind{events.Tool, events.Prompt, events.Resource, events.Template}

// listed is one definition in the output of tools.
type listed struct {
	Server     string            `json:"server"`
	Kind       events.Kind       `json:"kind"`
	Name       string            `json:"name"`
	Stale      bool              `json:"stale,omitempty"`
	Definition events.Definition `json:"definition"`
	// Notes say how what MCP clients are offered differs from Definition.
	Notes []mend.Note `json:"notes,omitempty"`
}

func toolsCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools [NAME] [TOOL]",
		Short: "List the tools on offer, or show one",
		Long: `List the tools of every server or of one, or show one tool's whole definition.
Definitions are shown as their servers gave them. Those that MCP clients get
mended, or not at all, are named on standard error, with the reason.`,
		Example: `  toolberth tools
  toolberth tools github create_issue
  toolberth tools --cost
  toolberth tools everything --kind prompts
  toolberth tools github --catalog > github.json`,
		Args:              takes("[NAME]", "[TOOL]"),
		ValidArgsFunction: conn.completeTool,
	}
	kind := cmd.Flags().String("kind", "tools", "`what` to list: tools, prompts, resources, templates or all")
	whole := cmd.Flags().Bool("catalog", false, "print one server's whole catalog as JSON, with its instructions and capabilities")
	cost := cmd.Flags().Bool("cost", false, "show what each server and tool set takes of a model's context, and what providers will refuse")
	var set toolsetFlag
	set.add(cmd, "only what the tool set of this `name` has")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kinds := []events.Kind{events.Kind(strings.TrimSuffix(*kind, "s"))}
		if *kind == "all" {
			kinds = allKinds
		} else if !slices.Contains(allKinds, kinds[0]) {
			return usagef("--kind must be tools, prompts, resources, templates or all")
		}
		if *whole && len(args) != 1 {
			return usagef("--catalog needs a server's name, and no tool's")
		}
		if *cost && (*whole || len(args) > 1 || !slices.Equal(kinds, allKinds[:1])) {
			return usagef("--cost is for the tools of every server or of one: leave out a tool's name, --catalog and --kind")
		}
		var wanted func(string) bool
		if len(args) > 0 {
			wanted = catalogOf(args[0])
		}
		return conn.within(string(set)).withBackend(cmd.Context(), wanted, func(b backend) (err error) {
			servers := make([]admin.Server, 1)
			if len(args) == 0 {
				servers, err = b.Servers(cmd.Context(), true)
			} else {
				servers[0], err = conn.findServer(cmd.Context(), b, args[0], true)
			}
			switch {
			case err != nil:
				return err
			case len(args) > 0 && !servers[0].Listed:
				return errNoCatalog(servers[0].Status)
			case *whole:
				return ui.out.JSON(servers[0].Catalog)
			}
			if len(servers) == 0 && !*asJSON {
				ui.printNoServers(conn.tenant())
				return nil
			}
			if *cost {
				return printCost(cmd.Context(), ui, b, servers, args, *asJSON)
			}
			defer remarkOnFilters(cmd.Context(), ui, b, servers)
			return listDefinitions(ui, servers, kinds, args, *asJSON)
		})
	}
	return cmd
}

func errNoCatalog(s client.Status) error {
	if s.State == events.Pending && s.Error == "" {
		return fmt.Errorf("server %q has no catalog yet; `toolberth refresh %s` waits for it", s.Name, shell.Server(s.Tenant, s.Name))
	}
	return fmt.Errorf("server %q has no catalog: %s", s.Name, whyNotListed(s))
}

func whyNotListed(s client.Status) string {
	return strings.TrimSuffix(fmt.Sprintf("it is %s: %s", s.State, s.Error), ": ")
}

func listDefinitions(ui *console, servers []admin.Server, kinds []events.Kind, args []string, asJSON bool) error {
	found, notes := []listed{}, catalogNotes(servers)
	for _, s := range servers {
		catalog, notesOn := s.Catalog, byDefinition(notes[s.Name])
		for _, kind := range kinds {
			for _, d := range *catalog.Of(kind) {
				if len(args) < 2 || d.Name == args[1] {
					found = append(found, listed{s.Name, kind, d.Name, s.Stale, d, notesOn[definitionKey{kind, d.Name}]})
				}
			}
		}
	}
	defer remarkOnCatalogs(ui, servers, kinds, notes)
	switch {
	case len(args) == 2 && len(found) == 0:
		return fmt.Errorf("server %q offers no %s %q", args[0], kinds[0], args[1])
	case asJSON:
		return ui.out.JSON(found)
	case len(args) == 2:
		return ui.out.JSON(found[0].Definition)
	case len(found) == 0:
		ui.errOut.Printf("No %ss are on offer.\n", kinds[0])
	default:
		ui.out.Table(definitionTable(found, kinds))
	}
	return nil
}

func definitionTable(found []listed, kinds []events.Kind) *display.Table {
	if len(kinds) == 1 {
		table := display.NewTable("SERVER", strings.ToUpper(string(kinds[0])), "DESCRIPTION")
		for _, d := range found {
			table.Add(d.Server, d.Name, summary(d.Definition))
		}
		return table
	}
	table := display.NewTable("SERVER", "KIND", "NAME", "DESCRIPTION")
	for _, d := range found {
		table.Add(d.Server, d.Kind, d.Name, summary(d.Definition))
	}
	return table
}

// summary returns the first line of a definition's description.
func summary(d events.Definition) string {
	text := cmp.Or(d.Description(), gjson.Get(string(d.JSON), "title").Str)
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}

// remarkOnCatalogs says why a list may not be all that the servers have.
func remarkOnCatalogs(ui *console, servers []admin.Server, kinds []events.Kind, notes map[string][]mend.Note) {
	for _, s := range servers {
		status, catalog := s.Status, s.Catalog
		remark := func(format string, args ...any) {
			ui.errOut.Printf("%s: "+format+"\n", append([]any{display.Yellow.Of(s.Name)}, args...)...)
		}
		switch {
		case status.State == events.Disabled:
		case !status.Listed:
			remark("no catalog: %s", whyNotListed(status))
		case status.Stale:
			remark("the catalog is stale: %s", whyNotListed(status))
		}
		if status.Held {
			remark("a change is held for approval")
		}
		if hidden := status.Tools - len(catalog.Tools); hidden > 0 && status.Cause != events.CauseStore && slices.Contains(kinds, events.Tool) {
			remark("%s hidden by its filters", display.Count(hidden, "tool"))
		}
		for _, note := range notes[s.Name] {
			remark("%s", describeNote(note))
		}
	}
}
