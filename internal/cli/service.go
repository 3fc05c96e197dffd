package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/node"
)

const (
	freeListen = "127.0.0.1:0"
	// backgroundDrain is short, since a person waits for `service stop`.
	backgroundDrain = 10 * time.Second
)

func serviceCommand(ui *console, launch launcher) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Start and stop toolberth in the background, or have it start at login",
		Long: `Start and stop the serve that runs in the background, or have it start at login.

It runs the servers in servers.json in the data folder, and logs to serve.log there.
The first client's "toolberth stdio" starts it, so none of these is needed to begin.`,
	}
	cmd.AddCommand(
		serviceStatusCommand(ui, launch), serviceStartCommand(ui, launch), serviceStopCommand(ui, launch),
		serviceInstallCommand(ui, launch), serviceUninstallCommand(ui), serviceRunCommand(ui, launch),
	)
	return cmd
}

// serve describes the background serve of the data folder that the global flags name.
func (l launcher) serve() (background.Serve, error) {
	if l.flags.nats.URL != "" {
		dir, _ := node.DataDir(l.flags.data) // with no folder, no URL is its own
		if !embedded.Owns(dir, l.flags.nats.URL) {
			return background.Serve{}, usagef("this is for a data folder's own toolberth, and --nats or NATS_URL names a fleet elsewhere")
		}
	}
	o, err := l.flags.fleetOptions(l.log)
	if err != nil {
		return background.Serve{}, err
	}
	return node.BackgroundServe(o)
}

func serviceStartCommand(ui *console, launch launcher) *cobra.Command {
	return &cobra.Command{
		Use: "start", Short: "Start it in the background, unless it is running", Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			serve, err := launch.serve()
			if err != nil {
				return err
			}
			if err := background.Ensure(cmd.Context(), serve); err != nil {
				return err
			}
			return printService(ui, serve.Dir, false)
		},
	}
}

func serviceStopCommand(ui *console, launch launcher) *cobra.Command {
	return &cobra.Command{
		Use: "stop", Short: "Stop it and its servers, until a client next needs them", Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			serve, err := launch.serve()
			if err != nil {
				return err
			}
			if _, err := embedded.Holder(serve.Dir); errors.Is(err, embedded.ErrNotRunning) {
				ui.out.Printf("toolberth is not running in %s.\n", serve.Dir)
				return nil
			} else if err != nil {
				return err
			}
			if err := background.Stop(cmd.Context(), serve.Dir); err != nil {
				return err
			}
			ui.out.Printf("Stopped toolberth. A client's next request starts it again.\n")
			return nil
		},
	}
}

// serviceRunCommand is the background serve itself, as stdio or a service manager runs it.
func serviceRunCommand(ui *console, launch launcher) *cobra.Command {
	cmd := &cobra.Command{Use: "run", Hidden: true, Args: takes()}
	detach := cmd.Flags().Bool("detach", false, "start it as another process, and end")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		launch.flags.nats.URL = "" // a service manager's environment may have one
		serve, err := launch.serve()
		if err != nil {
			return err
		} else if *detach {
			return background.Detach(serve)
		}
		// A failure here would have a service manager try again for as long as the other runs.
		if _, err := embedded.Holder(serve.Dir); err == nil {
			return nil
		}
		log, err := background.OpenLog(serve.Dir)
		if err != nil {
			return err
		}
		defer log.Close()
		launch.log = slog.New(slog.NewJSONHandler(log, &slog.HandlerOptions{Level: &ui.level}))
		if err = runInBackground(cmd.Context(), launch); err != nil {
			launch.log.Error("toolberth failed", "error", err)
		}
		return err
	}
	return cmd
}

// runInBackground runs a serve with the defaults of that command, on whatever ports are free.
func runInBackground(ctx context.Context, launch launcher) error {
	role := serveRole("serve")
	role.addServeFlags(new(cobra.Command))
	role.drain, role.serve.natsListen = backgroundDrain, freeListen
	o, err := role.options()
	if err != nil {
		return err
	}
	o.Serve.Background = true
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // its config is read again without one
	err = launch.run(ctx, o)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "listen" {
		launch.log.Info("the usual port is taken; using a free one", "error", failure)
		o.Listen.Addr = freeListen
		err = launch.run(ctx, o)
	}
	return err
}
