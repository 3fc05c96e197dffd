package cli

import (
	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/shell"
)

func envCommand(ui *console, flags *globalFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the variables that reach the fleet",
		Long: `Print shell commands that set the NATS URL and the fleet key, for agents, other
workers and the nats CLI. Both are secrets: together they give every right.`,
		Example: `  eval "$(toolberth env)"
  nats kv watch toolberth_catalog`,
		Args: takes(),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := flags.fleetOptions(ui.log)
		if err != nil {
			return err
		}
		at, err := node.Locate(cmd.Context(), o)
		if err != nil {
			return err
		}
		// The shell may still have what an earlier env exported, and this is how that is renewed.
		if dir, _ := node.DataDir(flags.data); at.DataDir != "" || embedded.Owns(dir, at.NATS.URL) {
			if own, err := embedded.ReadKey(dir); err == nil {
				at.Key = own
			}
		}
		namespace := flags.namespace
		if namespace == string(events.DefaultNamespace) {
			namespace = ""
		}
		set := map[string]string{}
		for _, v := range [][2]string{
			{"NATS_URL", at.NATS.URL}, {"TOOLBERTH_KEY", at.Key}, {"TOOLBERTH_DATA", at.DataDir},
			{"TOOLBERTH_NAMESPACE", namespace}, {"TOOLBERTH_JS_DOMAIN", flags.domain}, {"TOOLBERTH_URL", at.HTTPURL},
		} {
			if v[1] == "" {
				continue
			}
			set[v[0]] = v[1]
			if !*asJSON {
				ui.out.Raw("export " + v[0] + "=" + shell.Quote(v[1]) + "\n")
			}
		}
		if *asJSON {
			return ui.out.JSON(set)
		}
		return nil
	}
	return cmd
}
