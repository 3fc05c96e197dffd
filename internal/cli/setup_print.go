package cli

import (
	"fmt"
	"slices"

	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/setup"
)

var sharingInWords = map[string]string{"": "shared by all", "project": "one for each project", "session": "one for each client session"}

func (r *setupRun) printPlan(plan *setup.Plan) {
	out := r.ui.out
	if len(plan.Files) == 0 {
		out.Printf("Found no MCP servers in any client's config. Add one to a client and run setup again, or name a project's file, as in `toolberth setup .mcp.json`.\n")
		return
	}
	for _, file := range plan.Files {
		out.Printf("%s  %s\n", display.Bold.Of(file.Client), file.Path)
		if why := leftWhole(file); why != "" {
			out.Printf("  %s: %s\n", display.Yellow.Of("left alone"), why)
			continue
		}
		for _, e := range file.Entries {
			switch {
			case e.Left != "":
				out.Printf("  %-20s %s: %s\n", entryName(e), display.Yellow.Of("left alone"), e.Left)
			case e.Done:
				out.Printf("  %-20s %s\n", entryName(e), display.Faint.Of("already moved"))
			case !e.Moves():
				out.Printf("  %-20s gets toolberth's new path\n", entryName(e))
			default:
				out.Printf("  %-20s moves as %s, %s\n", entryName(e), e.Server, sharingInWords[e.Sharing])
			}
		}
		if file.Shared && slices.ContainsFunc(file.Entries, (*setup.Entry).Pending) {
			out.Printf("  %s the edited file will work only on this machine, so do not commit it\n", display.Yellow.Of("note:"))
		}
	}
	if pending := plan.Pending(); len(pending) == 0 {
		out.Printf("\nThere is nothing to move.\n")
	} else {
		out.Printf("\nTo move: %s, in %s.\n", countMoves(pending), background.ServersFile(r.options.DataDir))
	}
}

// leftWhole returns why a file is left, also if it is a project's and all its entries have one reason.
func leftWhole(file *setup.File) string {
	if file.Shared && len(file.Entries) > 1 && !slices.ContainsFunc(file.Entries, func(e *setup.Entry) bool { return e.Left != file.Entries[0].Left }) {
		return file.Entries[0].Left
	}
	return file.Left
}

func entryName(e *setup.Entry) string {
	if e.Project == "" {
		return e.Name
	}
	return fmt.Sprintf("%s (in %s)", e.Name, e.Project)
}

// serversOf returns the names of the entries' servers, each once.
func serversOf(entries []*setup.Entry) (names []string) {
	for _, e := range entries {
		if !slices.Contains(names, e.Server) {
			names = append(names, e.Server)
		}
	}
	return names
}

func countMoves(entries []*setup.Entry) string {
	noun := "entries"
	if len(entries) == 1 {
		noun = "entry"
	}
	return fmt.Sprintf("%d %s as %s", len(entries), noun, display.Count(len(serversOf(entries)), "server"))
}

// printOutcome tells what became of the entries that were planned to move.
func (r *setupRun) printOutcome(plan *setup.Plan, planned []*setup.Entry) {
	for _, file := range plan.Files {
		for _, e := range file.Entries {
			if e.Left != "" && slices.Contains(planned, e) {
				r.ui.out.Printf("%s's %s is %s: %s\n", file.Client, entryName(e), display.Yellow.Of("left alone"), e.Left)
			}
		}
	}
	if len(plan.Pending()) == 0 {
		r.ui.out.Printf("Nothing was moved.\n")
		return
	}
	r.ui.out.Printf("Moved %s. Restart the clients that are open.\nBackups are in %s, and `toolberth setup --undo` puts everything back.\n",
		countMoves(plan.Pending()), setup.Folder(r.options.DataDir))
}
