package cli

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/upstream/child"
)

func checkCommand(ui *console) *cobra.Command {
	var dialect dialectFlag
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Show how a config file is understood, without running it",
		Long: `Show a config file's dialect, each server as understood, the variables that are
missing and the keys that are ignored. It starts nothing, needs no fleet and prints
no secret. The exit status is 1 if an enabled server or a tool set cannot be used.

A command or a folder that this machine lacks is shown as "not found". A worker
elsewhere may have it, so it changes the exit status only with --strict.`,
		Example: `  toolberth check mcp.json
  toolberth check settings.json --dialect zed --json`,
		Args: takes("FILE"),
	}
	strict := cmd.Flags().Bool("strict", false, "also fail if a server's command or folder is not found on this machine")
	dialect.add(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := config.Load(args[0], config.Options{Dialect: string(dialect)})
		if err != nil {
			return err
		}
		for i := range file.Servers {
			examine(&file.Servers[i])
		}
		examineSandboxes(file, node.FleetOptions{DataDir: cmd.Flag("data").Value.String(), KeyFile: cmd.Flag("key-file").Value.String()})
		noteLoops(file, cmd.Flag("data").Value.String())
		if *asJSON {
			err = ui.out.JSON(file)
		} else {
			describeFile(ui, file)
			describeToolsets(ui, file.Toolsets)
		}
		if err == nil && slices.ContainsFunc(file.Toolsets, func(set config.Toolset) bool { return set.Invalid != "" }) {
			return errReported
		}
		if err == nil && slices.ContainsFunc(file.Servers, func(s config.Server) bool {
			return s.Spec.Invalid != "" && !s.Spec.Disabled && !s.Spec.Waiting || *strict && s.NotFound != ""
		}) {
			return errReported
		}
		return err
	}
	return cmd
}

// examine adds what the fleet would refuse, and what a worker on this machine would not find.
func examine(s *config.Server) {
	if s.Spec.Disabled || s.Spec.Invalid != "" {
		return
	}
	s.Spec.Invalid = registry.Admit(s.Spec, 0).Invalid
	s.Shown.Invalid = s.Spec.Invalid
	ep := s.Spec.Endpoint
	if s.Spec.Invalid != "" || ep.Command == "" {
		return
	}
	if names := environ.Withheld(s.Spec.Name, ep, environ.Parse(os.Environ()), ""); len(names) > 0 {
		s.Notes = append(s.Notes, config.Note{Text: "the server " + environ.Advice(names)})
	}
	if err := child.Locate(child.Command{Name: ep.Command, Env: ep.Env, Dir: ep.Dir}); err != nil {
		// The folder's path may hold a variable's value.
		s.NotFound = "the command cannot start on this machine: " + strings.ReplaceAll(err.Error(), ep.Dir, s.Shown.Dir)
	}
}

func describeFile(ui *console, file *config.File) {
	ui.out.Printf("%s: %s dialect, %s\n", file.Path, file.Dialect, display.Count(len(file.Servers), "server"))
	for _, note := range file.Notes {
		ui.out.Printf("  %s %s\n", display.Yellow.Of("note:"), note)
	}
	for _, s := range file.Servers {
		shown, verdict := s.Shown, display.Green.Of("ok")
		switch {
		case shown.Disabled:
			verdict = display.Faint.Of("disabled")
		case shown.Invalid != "":
			verdict = display.Red.Of("invalid")
		case s.Spec.Lacks() != "":
			verdict = display.Yellow.Of(string(events.LocalOnly))
		case s.NotFound != "":
			verdict = display.Yellow.Of("not found")
		}
		ui.out.Printf("\n%s: %s\n", display.Bold.Of(shown.Name), verdict)
		var settings []string
		for _, key := range slices.Sorted(maps.Keys(shown.Settings)) {
			settings = append(settings, key+"="+shown.Settings[key])
		}
		facts := [][2]string{
			{"Problem", cmp.Or(shown.Invalid, s.NotFound)}, {"Missing", strings.Join(s.Missing, ", ")},
			{"Transport", shown.Transport}, {"Target", shown.Target()}, {"Folder", shown.Dir},
			{"Variables", strings.Join(shown.Env, ", ")}, {"Headers", strings.Join(shown.Headers, ", ")},
			{"Settings", strings.Join(settings, "; ")},
		}
		for _, note := range s.Notes {
			facts = append(facts, [2]string{"Note", note.String()})
		}
		ui.printFacts(facts)
	}
}
