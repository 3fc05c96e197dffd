package main

import (
	"github.com/spf13/cobra"
)

func (a *app) gatewayCommand() *cobra.Command {
	r := &role{app: a, name: "gateway", public: true}
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Run the MCP endpoint and the dashboard of a fleet",
		Long: `Run the MCP endpoint and the dashboard. A gateway holds no connection to a server:
it passes each call to the worker that does, so any number can run side by side.`,
		Example: `  toolberth gateway --listen 127.0.0.1:8723
  toolberth gateway --nats nats://nats:4222 --key-file fleet.key --listen :8722`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context(), r.join) },
	}
	r.addFlags(cmd, defaultListen)
	return cmd
}
