package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/node/natsdial"
)

// stdioStores is the pattern of the temporary stores' folders.
const stdioStores = "toolberth-stdio-*"

// stdio is the gateway on standard input and output.
type stdio struct {
	*app
	member   member
	endpoint endpointFlags
	served   gateway.Endpoint
}

func (a *app) stdioCommand() *cobra.Command {
	s := &stdio{app: a}
	cmd := &cobra.Command{
		Use:   "stdio",
		Short: "Serve MCP on standard input and output, for desktop clients",
		Long: `Serve one MCP client on standard input and output.

It joins the running serve, or the fleet at --nats. With --config it runs those
servers by itself instead, on a temporary store and with no listener. Any number
may be open at once.`,
		Example: `  toolberth stdio
  toolberth stdio --config mcp.json --mode search
  toolberth stdio --server github`,
		Args: takes(),
	}
	cmd.Flags().SortFlags = false
	s.member.addFlags(cmd, true)
	cmd.Flags().StringVar(&s.served.Server, "server", "", "serve only the server of this `name`, with its names untouched")
	mode := cmd.Flags().String("mode", "", "with `search`, offer tools that search, describe and call in place of all the others")
	s.endpoint.addFlags(cmd, false)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		alone := len(s.member.configs.paths) > 0
		if s.served.Search = *mode == "search"; *mode != "" && !s.served.Search {
			return usagef("--mode must be search, or left out")
		} else if alone && cmd.Flags().Changed("nats") {
			return usagef("--config runs servers apart from any fleet; to add them to the one at --nats, use `toolberth apply`")
		} else if err := s.endpoint.check(); err != nil {
			return err
		}
		// Otherwise a client that has gone would end the process before it has tidied up.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		ctx := cmd.Context()
		if alone {
			return s.runAlone(ctx)
		}
		return s.withFleet(ctx, func(f *fleet) error {
			defer f.observe(ctx, "stdio")()
			return s.serve(ctx, f)
		})
	}
	return cmd
}

func (s *stdio) serve(ctx context.Context, f *fleet) error {
	key, err := f.sealKey()
	if err != nil {
		return err
	}
	// The client goes first, since it has the better words for a missing store.
	if _, err := f.client(ctx, f.tenant); err != nil {
		return err
	}
	tokens, err := access.Open(ctx, f.store, key, f.log)
	if err != nil {
		return err
	}
	defer tokens.Close()
	g, closeGateway := s.endpoint.open(f)
	defer closeGateway()
	return g.ServeStdio(ctx, tokens.Local(f.tenant), s.served, os.Stdin, os.Stdout)
}

// runAlone serves the config's servers from a fleet that lasts as long as the client.
func (s *stdio) runAlone(ctx context.Context) error {
	if err := s.member.prepare(s.app); err != nil {
		return err
	}
	removeDeadStores()
	dir, err := os.MkdirTemp("", stdioStores)
	if err != nil {
		return fmt.Errorf("making a temporary store: %w", err)
	}
	defer os.RemoveAll(dir)
	store, err := embedded.Start(embedded.Options{Dir: dir, Logger: s.log})
	if err != nil {
		return err
	}
	defer store.Shutdown()
	nc, err := store.Connect(natsdial.Logging(s.log)...)
	if err != nil {
		return err
	}
	f, err := s.newFleet(nc, location{key: store.Key()})
	if err != nil {
		return err
	}
	defer f.close()
	defer f.observe(ctx, "stdio")()
	if err := f.provision(ctx, 1); err != nil {
		return err
	}

	// By the time that the worker stops, its only client has had all its answers.
	const drain, closing = time.Second, 10 * time.Second
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		ctx, cancel := context.WithTimeout(s.abort, drain+closing)
		defer cancel()
		s.member.stop(ctx)
	}()
	if err := s.member.start(ctx, f, 1, drain); err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- s.serve(ctx, f) }()
	select {
	case err = <-served:
		return err
	case err = <-s.member.failed():
		stop()
		return errors.Join(err, <-served)
	}
}

// removeDeadStores removes the stores of processes that were killed, as desktop
// clients often do. Another user's cannot be read, and so is left alone.
func removeDeadStores() {
	const starting = time.Minute
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), stdioStores))
	for _, dir := range dirs {
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() || time.Since(info.ModTime()) < starting {
			continue
		}
		if _, err := embedded.ReadKey(dir); err != nil {
			continue
		}
		if _, err := embedded.Find(dir); errors.Is(err, embedded.ErrNotRunning) {
			_ = os.RemoveAll(dir)
		}
	}
}
