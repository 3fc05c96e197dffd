package cli

import (
	"github.com/spf13/cobra"
)

func workerCommand(launch launcher) *cobra.Command {
	role := &roleFlags{name: "worker", worker: new(workerFlags)}
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run one worker of a fleet",
		Long: `Run a worker, which takes its share of the fleet's servers and holds their
connections. On SIGTERM it hands them over and lets its calls finish.

It opens no listener unless given --listen, which serves only probes and metrics.`,
		Example: `  toolberth worker                       # beside a running serve
  toolberth worker --nats nats://nats:4222 --key-file fleet.key --replicas 3
  toolberth worker --allow-stdio --label gpu=yes`,
		Args: takes(),
		RunE: role.runE(launch),
	}
	role.worker.add(cmd, false)
	role.add(cmd, "")
	return cmd
}
