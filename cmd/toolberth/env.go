package main

import (
	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/shell"
)

func (a *app) envCommand() *cobra.Command {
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
		at, err := a.locate(cmd.Context(), failFast)
		if err != nil {
			return err
		}
		namespace := a.namespace
		if namespace == string(events.DefaultNamespace) {
			namespace = ""
		}
		set := map[string]string{}
		for _, v := range [][2]string{
			{"NATS_URL", at.nats.URL}, {"TOOLBERTH_KEY", at.key}, {"TOOLBERTH_DATA", at.dataDir},
			{"TOOLBERTH_NAMESPACE", namespace}, {"TOOLBERTH_URL", at.httpURL},
		} {
			if v[1] == "" {
				continue
			}
			if set[v[0]] = v[1]; !*asJSON {
				a.out.Raw("export " + v[0] + "=" + shell.Quote(v[1]) + "\n")
			}
		}
		if *asJSON {
			return a.out.JSON(set)
		}
		return nil
	}
	return cmd
}
