package cli

import (
	"github.com/spf13/cobra"
)

func gatewayCommand(launch launcher) *cobra.Command {
	role := &roleFlags{name: "gateway", gateway: new(gatewayFlags)}
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Run the MCP endpoint and the dashboard of a fleet",
		Long: `Run the MCP endpoint and the dashboard. A gateway holds no connection to a server:
it passes each call to the worker that does, so any number can run side by side.`,
		Example: `  toolberth gateway --listen 127.0.0.1:8723
  toolberth gateway --nats nats://nats:4222 --key-file fleet.key --listen :8722`,
		Args: takes(),
		RunE: role.runE(launch),
	}
	role.add(cmd, defaultListen)
	return cmd
}
