package cli

import (
	"context"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/shell"
)

const defaultNATSListen = "127.0.0.1:4722"

// serveFlags describe the embedded NATS server.
type serveFlags struct{ natsListen, sync string }

func (s *serveFlags) addListen(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.natsListen, "nats-listen", defaultNATSListen, "`address` of the embedded NATS server; port 0 picks a free one")
}

func (s *serveFlags) options() (*node.ServeOptions, error) {
	if _, err := listenHost("--nats-listen", s.natsListen, defaultNATSListen); err != nil {
		return nil, err
	}
	return &node.ServeOptions{NATSListen: s.natsListen, SyncAlways: s.sync == "always"}, nil
}

// serveRole is every role in one process.
func serveRole(name string) *roleFlags {
	return &roleFlags{name: name, serve: new(serveFlags), worker: new(workerFlags), gateway: new(gatewayFlags)}
}

func (r *roleFlags) addServeFlags(cmd *cobra.Command) {
	r.worker.add(cmd, true)
	r.add(cmd, defaultListen)
	r.serve.addListen(cmd)
	cmd.Flags().StringVar(&r.serve.sync, "sync", "1s", "`when` the embedded store is synced to disk: 1s, or always")
}

// replaceBackground stops a background serve that has the data folder: a client that
// happened to come first must not keep a person or a script from it. No client starts
// another until release is called.
func (l launcher) replaceBackground(ctx context.Context) (release func(), err error) {
	dir, noDir := node.DataDir(l.flags.data)
	if noDir != nil || l.flags.nats.URL != "" || !background.Running(dir) {
		return func() {}, nil
	}
	l.log.Info("stopping the toolberth that runs in the background, to take its place", "data", dir)
	return background.TakeOver(ctx, dir)
}

func serveCommand(ui *console, launch launcher) *cobra.Command {
	role := serveRole("serve")
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run NATS, a worker, the gateway and the dashboard in one process",
		Long: `Run everything in one process: an embedded NATS server (or the one at --nats), a
worker, the MCP endpoint and the dashboard. Other commands find it through its
data folder.

A config file is read again when it changes, and on SIGHUP. The data folder's own
servers.json, which "toolberth setup" writes, is followed too.`,
		Example: `  toolberth serve --config mcp.json
  toolberth serve --config ~/.cursor/mcp.json --no-auth
  toolberth serve --nats nats://nats:4222 --key-file fleet.key`,
		Args: takes(),
	}
	role.addServeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch outside := launch.flags.nats.URL != ""; {
		case role.serve.sync != "1s" && role.serve.sync != "always":
			return usagef("--sync must be 1s or always")
		case !outside && role.replicas > 1:
			return usagef("--replicas needs a NATS cluster, given with --nats")
		case outside && cmd.Flags().Changed("sync"):
			return usagef("--sync is for the embedded NATS server, and --nats or NATS_URL names an outside one: set sync_interval there")
		}
		o, err := role.options()
		if err != nil {
			return err
		}
		release, err := launch.replaceBackground(cmd.Context())
		if err != nil {
			return err
		}
		defer release()
		o.Started = func(ctx context.Context, r node.Running) error {
			release()
			if len(role.worker.configs) == 0 {
				if err := suggestConfigs(ctx, ui.log, r.Fleet, launch.flags.tenant); err != nil {
					return err
				}
			}
			printSnippet(ui, r, o.Listen.NoAuth)
			return nil
		}
		return launch.run(cmd.Context(), o)
	}
	return cmd
}

// suggestConfigs helps a serve that has nothing to do. It starts nothing.
func suggestConfigs(ctx context.Context, log *slog.Logger, f *node.Fleet, tenant string) error {
	c, err := f.NewClient(ctx, tenant, node.NoCatalogs)
	if err != nil {
		return err
	}
	defer c.Close()
	if c.Snapshot().Len() > 0 {
		return nil
	}
	log.Info("no servers yet: register some with `toolberth apply FILE` or `toolberth add`, or start with --config FILE")
	home, _ := os.UserHomeDir() // an unknown folder is skipped
	cwd, _ := os.Getwd()
	for _, found := range config.Discover(home, cwd) {
		if file, err := config.Load(found.Path, config.Options{}); err == nil && len(file.Servers) > 0 {
			log.Info("found a client's config", "client", found.Client, "servers", len(file.Servers),
				"use", "toolberth apply "+shell.Quote(found.Path))
		}
	}
	return nil
}

// printSnippet prints what to paste into a client. The token goes only to a
// terminal, since anything else is likely to be kept as a log.
func printSnippet(ui *console, r node.Running, noAuth bool) {
	server := struct {
		Type    string            `json:"type"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers,omitempty"`
	}{Type: "http", URL: reachable(r.URL) + "/mcp"}
	note := ""
	switch {
	case noAuth:
	case r.FirstToken != "" && ui.out.Terminal():
		server.Headers = map[string]string{"Authorization": "Bearer " + r.FirstToken}
	default:
		server.Headers = map[string]string{"Authorization": "Bearer TOKEN"}
		note = ", with a TOKEN from `toolberth token create`"
		if r.FirstToken != "" {
			note = ", with the TOKEN in " + shell.Quote(filepath.Join(r.Fleet.DataDir(), access.FirstFile))
		}
	}
	ui.out.Printf("Add this to your MCP client's config%s:\n\n", note)
	_ = ui.out.JSON(map[string]any{"mcpServers": map[string]any{"toolberth": server}}) // the printer keeps the error
}

// reachable returns a listener's URL with an address that a client can dial.
func reachable(listener string) string {
	u, err := url.Parse(listener)
	if err != nil {
		return listener
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); ip.IsUnspecified() {
		u.Host = "localhost:" + u.Port()
	}
	return u.String()
}
