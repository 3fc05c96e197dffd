package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/cli/demo"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/shell"
)

// demoRun is serve on the sample servers.
type demoRun struct {
	ui   *console
	role *roleFlags
	exit bool
	// throwaway is set if the data folder goes with the process.
	throwaway bool
}

func demoCommand(ui *console, launch launcher) *cobra.Command {
	d := &demoRun{ui: ui, role: serveRole("demo")}
	d.role.worker.given.AllowStdio = true
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run on sample servers, break one, and watch it heal",
		Long: `Run serve on built-in sample MCP servers, break one, and show it heal. It then keeps
serving, so that the dashboard and the other commands can be tried.

Its data folder is a temporary one, removed at the end, unless --data names a new
one. If the default ports are taken, it picks free ones.`,
		Example: `  toolberth demo
  toolberth demo --exit`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return d.run(cmd, launch) },
	}
	cmd.Flags().BoolVar(&d.exit, "exit", false, "exit after the tour")
	d.role.add(cmd, defaultListen)
	d.role.serve.addListen(cmd)
	_ = cmd.Flags().MarkHidden("replicas") // it exists, so this cannot fail
	return cmd
}

func demoServerCommand() *cobra.Command {
	return &cobra.Command{
		Use: demo.ChildCommand + " NAME", Hidden: true, Args: takes("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error { return demo.ServeStdio(cmd.Context(), args[0]) },
	}
}

func (d *demoRun) run(cmd *cobra.Command, launch launcher) (err error) {
	flags, global := cmd.Flags(), launch.flags
	if flags.Changed("nats") {
		return usagef("the demo runs its own NATS, and takes no --nats")
	}
	// A fleet that the environment names is not to be filled with samples.
	global.forgetFleet()
	if !flags.Changed("log-level") && os.Getenv(global.variables["log-level"]) == "" {
		d.ui.level.Set(slog.LevelError) // the tour tells of the outage itself
	}
	for flag, addr := range map[string]*string{"listen": &d.role.listen.given.Addr, "nats-listen": &d.role.serve.natsListen} {
		if !flags.Changed(flag) {
			*addr = orFreePort(*addr)
		}
	}
	// A closed terminal must not leave the folder behind.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	d.throwaway = !flags.Changed("data")
	if d.throwaway {
		if global.data, err = os.MkdirTemp("", "toolberth-demo-"); err != nil {
			return fmt.Errorf("making the demo's folder: %w", err)
		}
		defer func() { err = errors.Join(err, os.RemoveAll(global.data)) }()
	} else if entries, err := os.ReadDir(global.data); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return usagef("the demo needs a new or empty folder for --data, and %s is not one", global.data)
	}
	samples, err := demo.Listen()
	if err != nil {
		return err
	}
	defer samples.Close()
	o, err := d.role.options()
	if err != nil {
		return err
	}
	o.Foreground = func(ctx context.Context, r node.Running) error { return d.tour(ctx, r, global.tenant, samples) }
	return launch.run(ctx, o)
}

// orFreePort returns addr, or any free port if addr is taken.
func orFreePort(addr string) string {
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		return "127.0.0.1:0"
	}
	_ = ln.Close()
	return addr
}

func (d *demoRun) tour(ctx context.Context, r node.Running, tenant string, samples *demo.Samples) error {
	executable, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding this program, which is also the sample servers: %w", err)
	}
	c, err := r.Client(ctx, tenant)
	if err != nil {
		return err
	}
	tour := &demo.Tour{
		Samples: samples, Executable: executable, Client: c, Conn: r.Fleet.Store.Conn, Namespace: r.Fleet.Store.Namespace, Tenant: tenant,
		Out: d.ui.out, PrintLine: d.ui.printTimed,
		PrintEvent: func(e *events.Event) {
			kind, detail := describeEvent(e)
			d.ui.printTimed(e.Time, e.Server, kind, detail)
		},
	}
	d.ui.out.Printf("This is toolberth serve, with NATS, a worker and the gateway in one process.\n")
	if err := tour.Run(ctx); err != nil || d.exit {
		return err
	}
	d.invite(r, executable)
	tour.Traffic(ctx)
	return nil
}

func (d *demoRun) invite(r node.Running, executable string) {
	d.ui.out.Printf("\n%s\n", display.Bold.Of("Still serving, with a little traffic. Ctrl-C ends the demo."))
	page, token := reachable(r.URL)+"/", "in "+filepath.Join(r.Fleet.DataDir(), access.FirstFile)
	if d.role.listen.given.NoAuth {
		token = "none is needed"
	} else if d.throwaway || d.ui.out.Terminal() {
		page += "#token=" + r.FirstToken
	}
	d.ui.printFacts([][2]string{{"Dashboard", page}, {"MCP", reachable(r.URL) + "/mcp"}, {"Token", token}})
	d.ui.out.Printf("\nIn another terminal:\n  export TOOLBERTH_DATA=%s\n", shell.Quote(r.Fleet.DataDir()))
	// After `go run`, nothing is installed.
	dir, program := filepath.Split(executable)
	if _, err := exec.LookPath(program); err != nil {
		d.ui.out.Printf("  export PATH=\"$PATH\":%s\n", shell.Quote(filepath.Clean(dir)))
	}
	for _, line := range []string{"status", `call calc add '{"a":1,"b":2}'`, "history clock", "diff text"} {
		d.ui.out.Printf("  %s %s\n", shell.Quote(program), line)
	}
}
