package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/store"
)

// launcher starts the node of a long-running command.
type launcher struct {
	flags   *globalFlags
	log     *slog.Logger
	version string
	// abort ends with the second signal. A command's own context ends with the first.
	abort context.Context
}

// run runs a node on the fleet that the global flags name, until ctx ends.
func (l launcher) run(ctx context.Context, o node.Options) (err error) {
	o.Version = l.version
	o.Fleet, err = l.flags.fleetOptions(l.log)
	if err != nil {
		return err
	}
	err = node.Run(ctx, l.abort, o)
	if errors.Is(err, node.ErrNotLoopback) {
		return usageError{err}
	}
	return err
}

// roleFlags are those of serve, worker, gateway and demo. A part that the role
// lacks is nil.
type roleFlags struct {
	name       string
	serve      *serveFlags
	worker     *workerFlags
	gateway    *gatewayFlags
	listen     listenFlags
	replicas   int
	drain      time.Duration
	inFlight   sizeFlag
	maxStore   sizeFlag
	embeddings embeddingsFlags
}

// add adds the flags that every role has, and the gateway's.
func (r *roleFlags) add(cmd *cobra.Command, listen string) {
	cmd.Flags().SortFlags = false
	r.listen.add(cmd, listen)
	if r.gateway != nil {
		r.listen.addSignIn(cmd)
		r.gateway.add(cmd, true)
		cmd.Flags().BoolVar(&r.listen.given.AllowAPIStdio, "allow-api-stdio", false, "let owner tokens register stdio servers, and so run any command on workers")
	}
	r.embeddings.add(cmd)
	r.inFlight.addInFlight(cmd)
	cmd.Flags().IntVar(&r.replicas, "replicas", 1, "`copies` of each stream, on a NATS cluster")
	cmd.Flags().Var(&r.maxStore, "max-store", "most `bytes` that one copy of the store takes, for a NATS account that demands limits")
	cmd.Flags().DurationVar(&r.drain, "drain", 30*time.Second, "how long calls may take to finish on shutdown")
}

// options checks the flags, and returns the node that they describe.
func (r *roleFlags) options() (o node.Options, err error) {
	switch {
	case r.replicas < 1 || r.replicas > 5:
		return o, usagef("--replicas must be from 1 to 5")
	case r.drain <= 0:
		return o, usagef("--drain must be more than 0")
	case r.maxStore != 0 && r.maxStore < store.LeastMaxBytes:
		return o, usagef("--max-store must be at least 16MiB")
	}
	o = node.Options{Role: r.name, Replicas: r.replicas, Drain: r.drain, MaxInFlight: int64(r.inFlight), MaxStore: int64(r.maxStore)}
	if o.Embeddings, err = r.embeddings.endpoint(); err != nil {
		return o, err
	}
	if r.serve != nil {
		if o.Serve, err = r.serve.options(); err != nil {
			return o, err
		}
	}
	if r.gateway != nil {
		if o.Gateway, err = r.gateway.options(); err != nil {
			return o, err
		}
	}
	if r.worker != nil {
		if o.Worker, err = r.worker.options(); err != nil {
			return o, err
		}
	}
	if o.Worker != nil {
		o.Worker.Options.SecretFiles = []string{r.listen.given.KeyFile, r.listen.given.SignInFile}
	}
	if r.gateway != nil || r.listen.given.Addr != "" {
		o.Listen, err = r.listen.options()
	}
	return o, err
}

// runE returns the body of a command that only runs the role.
func (r *roleFlags) runE(launch launcher) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		o, err := r.options()
		if err != nil {
			return err
		}
		return launch.run(cmd.Context(), o)
	}
}
