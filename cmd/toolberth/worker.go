package main

import (
	"github.com/spf13/cobra"
)

func (a *app) workerCommand() *cobra.Command {
	r := &role{app: a, name: "worker", member: new(member)}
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
		RunE: func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context(), r.join) },
	}
	r.member.addFlags(cmd, false)
	r.addFlags(cmd, "")
	return cmd
}
