package cli

import (
	"cmp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/glob"
)

// auditFilter picks records. Within a field any glob may match, and every field must.
type auditFilter struct {
	callers, agents, acts, servers, names, outcomes []string
	failed                                          bool
}

func (f auditFilter) passes(r audit.Record) bool {
	// What was dropped might have passed.
	if r.Act == audit.Dropped {
		return true
	}
	match := func(globs []string, text string) bool { return len(globs) == 0 || glob.Match(globs, text) }
	return (match(f.callers, r.Caller) || r.Person != "" && match(f.callers, r.Person)) &&
		match(f.agents, r.Agent) && match(f.acts, r.Act) && match(f.servers, r.Server) && match(f.names, r.Name) &&
		match(f.outcomes, r.Outcome) && (!f.failed || r.Outcome != audit.OK)
}

func auditCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show who did what, and follow",
		Long: `Show the tenant's calls and admin acts of the last 7 days, and then each new one.
Filters take globs and can be repeated. With --json, each record is a line.`,
		Example: `  toolberth audit --since 10m
  toolberth audit --no-follow --caller alice --server github --failed
  toolberth audit --no-follow --all-tenants --act 'token-*' --json`,
		Args: takes(),
	}
	var filter auditFilter
	flags := cmd.Flags()
	flags.SortFlags = false
	since := flags.String("since", "", "`when` to start: a span such as 10m or 2d, a date, or an RFC 3339 time")
	noFollow := flags.Bool("no-follow", false, "stop at the last record there is")
	everyTenant := flags.Bool("all-tenants", false, "show every tenant's records")
	flags.StringArrayVar(&filter.callers, "caller", nil, "`glob` of callers")
	flags.StringArrayVar(&filter.agents, "agent", nil, "`glob` of the names that local clients gave with stdio --name")
	flags.StringArrayVar(&filter.acts, "act", nil, "`glob` of acts, such as tools/call or approve")
	flags.StringArrayVar(&filter.servers, "server", nil, "`glob` of servers")
	flags.StringArrayVar(&filter.names, "name", nil, "`glob` of what was acted on, such as a tool")
	flags.StringArrayVar(&filter.outcomes, "outcome", nil, "`glob` of outcomes, such as ok or denied")
	flags.BoolVar(&filter.failed, "failed", false, "only outcomes other than ok")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx := cmd.Context()
		q := admin.AuditQuery{AllTenants: *everyTenant, Follow: !*noFollow, Skipped: func(err error) { ui.log.Warn("skipping a message", "error", err) }}
		if *since != "" {
			if q.Since, err = parseMoment(*since, -1); err != nil {
				return usagef("--since: %w", err)
			}
		}
		show := func(r audit.Record) bool {
			switch {
			case !filter.passes(r):
			case *asJSON:
				_ = ui.out.JSONLine(r) // the printer keeps the error
			default:
				printAudit(ui, r, *everyTenant)
			}
			return ui.out.Err() == nil
		}
		err = conn.readAudit(ctx, q, show)
		if q.Follow && ctx.Err() != nil {
			return nil // an interrupt is how following ends
		}
		return err
	}
	return cmd
}

func printAudit(ui *console, r audit.Record, withTenant bool) {
	who, what, outcome := cmp.Or(r.Person, r.Caller, "-"), r.Name, display.Red.Of(r.Outcome)
	if r.Agent != "" {
		who += " (" + r.Agent + ")"
	}
	if withTenant {
		who = r.Tenant + "/" + who
	}
	if r.Server != "" && what != "" {
		what = " " + what
	}
	if r.Outcome == audit.OK {
		outcome.Style = display.Green
	}
	if r.Rule > 0 {
		outcome.Text += " by rule " + strconv.Itoa(r.Rule)
	}
	if r.Act == audit.Dropped {
		what = display.Count(int(r.Count), "record")
	}
	ui.out.Printf("%s  %-12s  %-12s  %-28s  %s  %s\n", display.Faint.Of(r.Time.Local().Format("2006-01-02 15:04:05.000")),
		who, r.Act, r.Server+what, outcome, display.Faint.Of(r.Duration.Std().Round(10*time.Microsecond).String()))
	if r.DecidedBy != "" {
		ui.out.Printf("    approval  %s, decided by %s\n", r.Approval, r.DecidedBy)
	} else if r.Approval != "" {
		ui.out.Printf("    approval  %s\n", r.Approval)
	}
	if r.Reason != "" {
		ui.out.Printf("    reason    %s\n", r.Reason)
	}
	if r.Arguments != "" {
		ui.out.Printf("    arguments %s\n", string(r.Arguments))
	}
	if r.Result != "" {
		ui.out.Printf("    result    %s\n", string(r.Result))
	}
}
