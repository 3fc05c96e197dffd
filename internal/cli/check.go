package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/config"
)

func checkCommand(ui *console) *cobra.Command {
	var dialect dialectFlag
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Show how a config file is understood, without running it",
		Long: `Show a config file's dialect, each server as understood, the variables that are
missing and the keys that are ignored. It starts nothing, needs no fleet and prints
no secret. The exit status is 1 if an enabled server cannot be used.`,
		Example: `  toolberth check mcp.json
  toolberth check settings.json --dialect zed --json`,
		Args: takes("FILE"),
	}
	dialect.add(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := config.Load(args[0], config.Options{Dialect: string(dialect)})
		if err != nil {
			return err
		}
		if *asJSON {
			err = ui.out.JSON(file)
		} else {
			describeFile(ui, file)
		}
		if err == nil && slices.ContainsFunc(file.Servers, func(s config.Server) bool { return s.Spec.Invalid != "" && !s.Spec.Disabled }) {
			return errReported
		}
		return err
	}
	return cmd
}

func describeFile(ui *console, file *config.File) {
	ui.out.Printf("%s: %s dialect, %s\n", file.Path, file.Dialect, display.Count(len(file.Servers), "server"))
	for _, note := range file.Notes {
		ui.out.Printf("  %s %s\n", display.Yellow.Of("note:"), note)
	}
	for _, s := range file.Servers {
		shown, verdict := s.Shown, display.Green.Of("ok")
		if shown.Disabled {
			verdict = display.Faint.Of("disabled")
		} else if shown.Invalid != "" {
			verdict = display.Red.Of("invalid")
		}
		ui.out.Printf("\n%s: %s\n", display.Bold.Of(shown.Name), verdict)
		var settings []string
		for _, key := range slices.Sorted(maps.Keys(shown.Settings)) {
			settings = append(settings, key+"="+shown.Settings[key])
		}
		facts := [][2]string{
			{"Problem", shown.Invalid}, {"Missing", strings.Join(s.Missing, ", ")},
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
