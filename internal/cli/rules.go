package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/node"
)

func rulesCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{Use: "rules", Short: "Try a file's rules on past calls"}
	cmd.AddCommand(rulesTestCommand(ui, conn))
	return cmd
}

func rulesTestCommand(ui *console, conn connector) *cobra.Command {
	var dialect dialectFlag
	cmd := &cobra.Command{
		Use:   "test FILE",
		Short: "Show what a file's rules would have done to the audited calls",
		Long: `Replay the tenant's tool calls of the last 7 days against the rules of a config
file, and show those that would have been denied or held. It changes nothing, and
calls no server.

A rule that reads arguments can judge only the calls whose arguments were stored,
which takes "auditPayloads": true in the server's entry.`,
		Example: `  toolberth rules test mcp.json
  toolberth rules test mcp.json --since 1d --exit-code`,
		Args: takes("FILE"),
	}
	since := cmd.Flags().String("since", "", "`when` to start: a span such as 10m or 2d, a date, or an RFC 3339 time")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 1 if any call would have been denied or held")
	dialect.add(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx := cmd.Context()
		q := admin.AuditQuery{Skipped: func(err error) { ui.log.Warn("skipping a message", "error", err) }}
		if *since != "" {
			if q.Since, err = parseMoment(*since, -1); err != nil {
				return usagef("--since: %w", err)
			}
		}
		file, err := config.Load(args[0], config.Options{Dialect: string(dialect)})
		if err != nil {
			return err
		}
		r, err := newReplay(file)
		if err != nil {
			return err
		}
		if len(r.servers) == 0 {
			ui.errOut.Printf("%s no server in %s has rules\n", display.Yellow.Of("note:"), args[0])
		}
		if err := conn.findAnnotations(ctx, r); err != nil {
			return err
		}
		if err := conn.readAudit(ctx, q, func(record audit.Record) bool { r.add(record); return true }); err != nil {
			return err
		}
		report := r.finish()
		if *asJSON {
			err = ui.out.JSON(report)
		} else {
			printReplay(ui, report)
		}
		if err == nil && *exitCode && report.Denied+report.Held > 0 {
			return errReported
		}
		return err
	}
	return cmd
}

// findAnnotations gives a replay the tools as they are now, of the servers whose rules read them.
func (conn connector) findAnnotations(ctx context.Context, r *replay) error {
	for name, server := range r.servers {
		if !server.rules.ReadsAnnotations() {
			continue
		}
		if err := conn.withBackend(ctx, node.NoCatalogs, func(b backend) error {
			ctx, cancel := context.WithTimeout(ctx, storeTimeout)
			defer cancel()
			s, err := b.Server(ctx, name, false)
			if err != nil || !s.Listed {
				return err
			}
			catalog, err := b.CatalogAt(ctx, name, s.Revision)
			if err == nil {
				server.setTools(catalog.Tools)
			}
			return err
		}); err != nil && !errors.Is(err, events.UnknownServer) {
			return fmt.Errorf("reading the tools of %q: %w", name, err)
		}
	}
	return nil
}

func printReplay(ui *console, report replayReport) {
	verdicts := map[string]display.Style{wouldDeny: display.Red, wouldHold: display.Yellow, notJudged: display.Faint}
	table := display.NewTable("VERDICT", "CALLS", "SERVER", "TOOL", "CALLER", "RULE", "LAST", "REASON")
	lacksArguments := false
	for _, f := range report.Findings {
		table.Add(verdicts[f.Verdict].Of(f.Verdict), f.Calls, f.Server, f.Tool, cmp.Or(f.Person, f.Caller), f.Rule, display.Ago(f.Last), f.Reason)
		lacksArguments = lacksArguments || f.Verdict == notJudged && strings.Contains(f.Reason, "args")
	}
	if len(report.Findings) > 0 {
		ui.out.Table(table)
		ui.out.Printf("\n")
	}
	ui.out.Printf("Of %s, %d would have been denied, %d held and %d allowed; %d could not be judged.\n",
		display.Count(report.Calls, "call"), report.Denied, report.Held, report.Allowed, report.Unjudged)
	if lacksArguments {
		ui.out.Printf("Arguments are stored only for a server with \"auditPayloads\": true, and up to %d KiB.\n", audit.MaxPayload>>10)
	}
	if report.Dropped > 0 {
		ui.out.Printf("The audit stream lost %s, which may have been calls.\n", display.Count(report.Dropped, "record"))
	}
}
