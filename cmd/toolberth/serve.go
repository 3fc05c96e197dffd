package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/node/natsdial"
	"github.com/toolberth/toolberth/internal/shell"
)

const defaultNATSListen = "127.0.0.1:4722"

// serve is every role in one process.
type serve struct {
	*role
	natsListen, sync string
	// embedded is nil on an outside NATS.
	embedded *embedded.Server
}

func (a *app) newServe(name string) *serve {
	return &serve{role: &role{app: a, name: name, public: true, member: new(member)}}
}

func (a *app) serveCommand() *cobra.Command {
	s := a.newServe("serve")
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run NATS, a worker, the gateway and the dashboard in one process",
		Long: `Run everything in one process: an embedded NATS server (or the one at --nats), a
worker, the MCP endpoint and the dashboard. Other commands find it through its
data folder.

A config file is read again when it changes, and on SIGHUP.`,
		Example: `  toolberth serve --config mcp.json
  toolberth serve --config ~/.cursor/mcp.json --no-auth
  toolberth serve --nats nats://nats:4222 --key-file fleet.key`,
		Args: takes(),
	}
	s.member.addFlags(cmd, true)
	s.addFlags(cmd, defaultListen)
	s.addNATSListenFlag(cmd)
	cmd.Flags().StringVar(&s.sync, "sync", "1s", "`when` the embedded store is synced to disk: 1s, or always")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case s.sync != "1s" && s.sync != "always":
			return usagef("--sync must be 1s or always")
		case a.nats.URL == "" && s.replicas > 1:
			return usagef("--replicas needs a NATS cluster, given with --nats")
		case a.nats.URL != "" && cmd.Flags().Changed("sync"):
			return usagef("--sync is for the embedded NATS server, and --nats or NATS_URL names an outside one: set sync_interval there")
		}
		return s.run(cmd.Context())
	}
	return cmd
}

func (s *serve) addNATSListenFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.natsListen, "nats-listen", defaultNATSListen, "`address` of the embedded NATS server; port 0 picks a free one")
}

// run serves until ctx ends.
func (s *serve) run(ctx context.Context) error {
	if _, err := listenHost("--nats-listen", s.natsListen, defaultNATSListen); err != nil {
		return err
	}
	defer func() {
		if s.embedded != nil {
			s.embedded.Shutdown()
		}
	}()
	s.started = func(ctx context.Context, f *fleet) error {
		if s.embedded != nil {
			if err := s.embedded.Announce(f.httpURL); err != nil {
				return err
			}
		}
		return s.suggestConfigs(ctx, f)
	}
	if s.nats.URL != "" {
		return s.role.run(ctx, s.joinOutside)
	}
	return s.role.run(ctx, s.embed)
}

func (s *serve) embed(context.Context) (*fleet, error) {
	dir, err := s.dataDir()
	if err != nil {
		return nil, err
	}
	given, err := s.givenKey()
	if err != nil {
		return nil, err
	}
	s.embedded, err = embedded.Start(embedded.Options{Dir: dir, Listen: s.natsListen, SyncAlways: s.sync == "always", Logger: s.log})
	if err != nil {
		return nil, err
	}
	if given != "" && given != s.embedded.Key() {
		s.log.Warn("TOOLBERTH_KEY and --key-file are for an outside NATS; using the data folder's key", "data", dir)
	}
	if s.member.options.Predecessors, err = s.embedded.SwapWorkerID(s.member.id()); err != nil {
		return nil, err
	}
	nc, err := s.embedded.Connect(natsdial.Logging(s.log)...)
	if err != nil {
		return nil, err
	}
	return s.newFleet(nc, location{nats: natsdial.Options{URL: s.embedded.URL()}, key: s.embedded.Key(), dataDir: dir})
}

func (s *serve) joinOutside(ctx context.Context) (*fleet, error) {
	key, err := s.givenKey()
	if err != nil {
		return nil, err
	}
	dir, err := s.dataDir()
	if key == "" && err == nil {
		key, err = embedded.MakeKey(dir)
	}
	if key == "" {
		return nil, err
	}
	return s.dial(ctx, location{nats: s.nats, key: key, dataDir: dir}, waitForNATS)
}

// suggestConfigs helps a serve that has nothing to do. It starts nothing.
func (s *serve) suggestConfigs(ctx context.Context, f *fleet) error {
	if len(s.member.configs.paths) > 0 || s.foreground != nil {
		return nil
	}
	return f.withClient(ctx, noCatalogs, func(c *client.Client) error {
		if c.Snapshot().Len() > 0 {
			return nil
		}
		s.log.Info("no servers yet: register some with `toolberth apply FILE` or `toolberth add`, or start with --config FILE")
		home, _ := os.UserHomeDir() // an unknown folder is skipped
		cwd, _ := os.Getwd()
		for _, found := range config.Discover(home, cwd) {
			if file, err := config.Load(found.Path, config.Options{}); err == nil && len(file.Servers) > 0 {
				s.log.Info("found a client's config", "client", found.Client, "servers", len(file.Servers),
					"use", "toolberth apply "+shell.Quote(found.Path))
			}
		}
		return nil
	})
}
