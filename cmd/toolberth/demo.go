package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	"github.com/toolberth/toolberth/internal/shell"
)

// demoRun is serve on the sample servers.
type demoRun struct {
	*serve
	exit bool
	// throwaway is set if the data folder goes with the process.
	throwaway bool
}

func (a *app) demoCommand() *cobra.Command {
	d := &demoRun{serve: a.newServe("demo")}
	d.member.options.AllowStdio = true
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
		RunE: func(cmd *cobra.Command, _ []string) error { return d.run(cmd) },
	}
	cmd.Flags().BoolVar(&d.exit, "exit", false, "exit after the tour")
	d.addFlags(cmd, defaultListen)
	d.addNATSListenFlag(cmd)
	_ = cmd.Flags().MarkHidden("replicas") // it exists, so this cannot fail
	return cmd
}

func (a *app) demoServerCommand() *cobra.Command {
	return &cobra.Command{
		Use: demo.ChildCommand + " NAME", Hidden: true, Args: takes("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error { return demo.ServeStdio(cmd.Context(), args[0]) },
	}
}

func (d *demoRun) run(cmd *cobra.Command) (err error) {
	flags := cmd.Flags()
	if flags.Changed("nats") {
		return usagef("the demo runs its own NATS, and takes no --nats")
	}
	// A fleet that the environment names is not to be filled with samples.
	d.nats.URL, d.envKey, d.keyFile = "", "", ""
	if !flags.Changed("log-level") && os.Getenv(d.variables["log-level"]) == "" {
		// The tour tells of the outage itself.
		if d.log, err = newLogger("error", d.errOut); err != nil {
			return err
		}
	}
	for flag, addr := range map[string]*string{"listen": &d.listen.addr, "nats-listen": &d.natsListen} {
		if !flags.Changed(flag) {
			*addr = orFreePort(*addr)
		}
	}
	// A closed terminal must not leave the folder behind.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if d.throwaway = !flags.Changed("data"); d.throwaway {
		if d.data, err = os.MkdirTemp("", "toolberth-demo-"); err != nil {
			return fmt.Errorf("making the demo's folder: %w", err)
		}
		defer func() { err = errors.Join(err, os.RemoveAll(d.data)) }()
	} else if entries, err := os.ReadDir(d.data); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return usagef("the demo needs a new or empty folder for --data, and %s is not one", d.data)
	}
	samples, err := demo.Listen()
	if err != nil {
		return err
	}
	defer samples.Close()
	d.foreground = func(ctx context.Context, s *site) error { return d.tour(ctx, s, samples) }
	return d.serve.run(ctx)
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

func (d *demoRun) tour(ctx context.Context, s *site, samples *demo.Samples) error {
	executable, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding this program, which is also the sample servers: %w", err)
	}
	c, err := s.client(ctx, s.tenant)
	if err != nil {
		return err
	}
	tour := &demo.Tour{
		Samples: samples, Executable: executable, Client: c, Conn: s.conn, Namespace: s.store.Namespace, Tenant: s.tenant,
		Out: d.out, PrintLine: d.printHappening,
		PrintEvent: func(e *events.Event) {
			kind, detail := describeEvent(e)
			d.printHappening(e.Time, e.Server, kind, detail)
		},
	}
	d.out.Printf("This is toolberth serve, with NATS, a worker and the gateway in one process.\n")
	if err := tour.Run(ctx); err != nil || d.exit {
		return err
	}
	d.invite(s, executable)
	tour.Traffic(ctx)
	return nil
}

func (d *demoRun) invite(s *site, executable string) {
	d.out.Printf("\n%s\n", display.Bold.Of("Still serving, with a little traffic. Ctrl-C ends the demo."))
	page, token := reachable(s.url)+"/", "in "+filepath.Join(s.dataDir, access.FirstFile)
	if s.noAuth {
		token = "none is needed"
	} else if d.throwaway || d.out.Terminal() {
		page += "#token=" + s.firstToken
	}
	d.printFacts([][2]string{{"Dashboard", page}, {"MCP", reachable(s.url) + "/mcp"}, {"Token", token}})
	d.out.Printf("\nIn another terminal:\n  export TOOLBERTH_DATA=%s\n", shell.Quote(s.dataDir))
	// After `go run`, nothing is installed.
	dir, program := filepath.Split(executable)
	if _, err := exec.LookPath(program); err != nil {
		d.out.Printf("  export PATH=\"$PATH\":%s\n", shell.Quote(filepath.Clean(dir)))
	}
	for _, line := range []string{"status", `call calc add '{"a":1,"b":2}'`, "history clock", "diff text"} {
		d.out.Printf("  %s %s\n", shell.Quote(program), line)
	}
}
