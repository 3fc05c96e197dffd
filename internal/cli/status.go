package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/admin/advice"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/mend"
)

// activityTimeout bounds the question to a server's owner. A frozen worker must
// not hide what the records say.
const activityTimeout = 2 * time.Second

// report is one server's line of status.
type report struct {
	client.Status
	Target    string           `json:"target,omitempty"`
	Transport events.Transport `json:"transport,omitempty"`
	Source    string           `json:"source,omitempty"`
	// Personal marks a server that each caller uses with an account of its own.
	Personal bool `json:"personal,omitempty"`
	// Failing marks a server whose latest calls failed, whatever its state.
	Failing bool `json:"failing"`
	// StoreError says why the store takes no writes, so that the record may be out of date.
	StoreError string `json:"storeError,omitempty"`
	// Problem and Next are advice for people; their wording may change.
	Problem string `json:"problem,omitempty"`
	Next    string `json:"next,omitempty"`
	// Replicas is missing unless the server has some.
	Replicas *client.Replicas `json:"replicas,omitempty"`
	// Activity is missing if the owner did not answer.
	Activity *events.Activity `json:"activity,omitempty"`
	// Withheld names the variables that the server seems to need and is not given.
	Withheld []string `json:"withheld,omitempty"`
	// Notes name the definitions that MCP clients get mended, or not at all.
	Notes []mend.Note `json:"notes,omitempty"`

	filters      events.View
	catalogBytes int
}

func newReport(s admin.Server, activities map[string]events.Activity) report {
	r := report{Status: s.Status, Target: s.Target, Transport: s.Transport, Source: s.Source, Replicas: s.Replicas}
	r.Personal, r.filters, r.catalogBytes = s.Personal, s.Filters, s.CatalogBytes
	r.Problem, r.Next = advice.For(r.Status, r.Target)
	if activity, ok := activities[s.Name]; ok {
		r.Activity, r.Failing, r.Transport = &activity, activity.Failing(), cmp.Or(activity.Transport, r.Transport)
		if r.Failing && r.State == events.Ready {
			r.Problem, r.Next = advice.ForCalls(r.Status, activity)
		}
		if activity.LoginLink != "" {
			r.Problem, r.Next = advice.ForLogin()
		}
	}
	return r
}

func statusCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show how the servers stand, or explain one",
		Example: `  toolberth status
  toolberth status github
  toolberth status --json | jq -r '.[] | select(.state != "ready") | .name'`,
		Args:              takes("[NAME]"),
		ValidArgsFunction: conn.completeServer,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.withStoreHealth(cmd.Context(), ui, func(b backend, storeError string) error {
			reports, err := readReports(cmd.Context(), ui, conn, b, args)
			for i := range reports {
				reports[i].StoreError = storeError
			}
			if d, ok := b.(direct); ok {
				addWithheld(cmd.Context(), d.fleet, d.client, reports)
			} else {
				for i, r := range reports {
					reports[i].Withheld = cmp.Or(r.Activity, new(events.Activity)).Withheld
				}
			}
			if storeError == "" { // or reading catalogs could only hold up the news
				addNotes(cmd.Context(), ui, b, reports)
			}
			switch {
			case err != nil:
				return err
			case *asJSON:
				return ui.out.JSON(reports)
			case len(args) == 1:
				explain(ui, reports[0])
			case len(reports) == 0:
				ui.printNoServers(conn.tenant())
			default:
				ui.out.Table(statusTable(reports))
				printLoginLinks(ui, reports)
			}
			return nil
		})
	}
	return cmd
}

// readReports returns the report of the server named, or of all.
func readReports(ctx context.Context, ui *console, conn connector, b backend, names []string) ([]report, error) {
	if len(names) == 1 {
		s, err := conn.findServer(ctx, b, names[0], false)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, activityTimeout)
		defer cancel()
		activities := map[string]events.Activity{}
		if activity, err := b.Activity(ctx, s.Name); err == nil {
			activities[s.Name] = activity
		} else if s.State == events.Ready {
			ui.errOut.Printf("The server's worker did not answer, so its calls are not shown: %v\n", err)
		}
		return []report{newReport(s, activities)}, nil
	}
	asking, cancel := context.WithTimeout(ctx, activityTimeout)
	defer cancel()
	activities, err := b.Activities(asking)
	if err != nil {
		ui.errOut.Printf("Not every worker answered, so some calls are not shown: %v\n", err)
	}
	reports := []report{}
	servers, err := b.Servers(ctx, false)
	for _, s := range servers {
		reports = append(reports, newReport(s, activities))
	}
	return reports, err
}

func statusTable(reports []report) *display.Table {
	table := display.NewTable("NAME", "STATE", "TOOLS", "REV", "LISTED", "CALLS", "FAILED", "OWNER", "NOTE")
	for _, r := range reports {
		tools, revision, listed, calls, failed := "-", "-", "-", "-", "-"
		if r.Listed {
			tools, revision = fmt.Sprint(r.Tools), fmt.Sprint(r.Revision)
		}
		if r.Activity != nil {
			listed, calls, failed = display.Ago(r.Activity.Listed), fmt.Sprint(r.Activity.Calls), fmt.Sprint(r.Activity.Failures)
		}
		table.Add(r.Name, r.state(), tools, revision, listed, calls, failed, cmp.Or(r.Owner, "-"), r.note())
	}
	return table
}

// printLoginLinks prints them below the table, whose cells are cut to fit.
func printLoginLinks(ui *console, reports []report) {
	for _, r := range reports {
		if r.Activity != nil && r.Activity.LoginLink != "" {
			ui.out.Printf("\n%s waits for a login at:\n  %s\n", r.Name, r.Activity.LoginLink)
		}
	}
}

// state is the state as people should see it.
func (r report) state() display.Text {
	switch {
	case r.State == events.Ready && r.Failing:
		return display.Red.Of("failing")
	case r.State == events.Ready && r.StoreError != "":
		return display.Yellow.Of("degraded")
	case r.State == events.Ready && !r.Stale:
		return display.Green.Of(string(r.State))
	case r.State == events.Ready, r.State == events.Pending:
		return display.Yellow.Of(string(r.State))
	case r.State == events.Disabled, r.State == events.LocalOnly:
		return display.Faint.Of(string(r.State))
	}
	return display.Red.Of(string(r.State))
}

func (r report) note() string {
	var notes []string
	switch {
	case r.Activity != nil && r.Activity.LoginLink != "":
		notes = append(notes, "waits for a login")
	case r.Asleep && r.Activity != nil && r.Activity.Starting:
		notes = append(notes, "waking")
	case r.Activity != nil && r.Activity.Instances > 0:
		notes = append(notes, display.Count(r.Activity.Instances, "instance")+" running")
	case r.Asleep:
		notes = append(notes, "asleep")
	}
	if r.Personal {
		notes = append(notes, "personal accounts")
	}
	if r.Expired {
		notes = append(notes, "stale, tools withdrawn")
	} else if r.Stale {
		notes = append(notes, "stale")
	}
	if r.StoreError != "" {
		notes = append(notes, r.StoreError)
	}
	if r.Replicas != nil {
		notes = append(notes, describeReplicas(r.Replicas))
	}
	if r.Held {
		notes = append(notes, "change held for approval")
	}
	if r.Activity != nil && r.Activity.Slowed {
		notes = append(notes, "its list keeps changing, so listings are slowed")
	}
	if r.Failing {
		notes = append(notes, fmt.Sprintf("last %d calls failed", r.Activity.Streak))
	}
	if len(r.Withheld) > 0 {
		notes = append(notes, environ.Advice(r.Withheld))
	}
	if line, _, _ := strings.Cut(access.WithoutOutput(r.Error), "\n"); line != "" {
		notes = append(notes, line)
	}
	return strings.Join(append(notes, summarizeNotes(r.Notes)...), "; ")
}

// explain prints all that is known of one server, and what to do about it.
func explain(ui *console, r report) {
	ui.out.Printf("%s is %s", display.Bold.Of(r.Name), r.state())
	if !r.Since.IsZero() && !r.Failing {
		ui.out.Printf(", for %s", display.Span(time.Since(r.Since)))
	}
	ui.out.Printf("\n\n")
	activity := *cmp.Or(r.Activity, new(events.Activity))
	ui.printFacts(r.facts(activity))
	if r.Replicas != nil {
		explainReplicas(ui, r.Replicas)
	}
	if len(r.Notes) > 0 {
		ui.out.Printf("\nFlaws in its definitions:\n")
	}
	for _, note := range r.Notes {
		ui.out.Printf("  %s\n", describeNote(note))
	}
	tail := strings.TrimRight(activity.Stderr, "\r\n")
	if tail != "" {
		r.Error = access.WithoutOutput(r.Error) // it is shown below
	}
	if r.Problem != "" {
		ui.out.Printf("\n%s\n", display.Bold.Of(r.Problem))
		ui.out.Lines("  ", r.Error)
		if r.Failing {
			ui.out.Lines("  ", activity.LastFailure)
		}
		ui.out.Lines("  ", activity.LoginLink)
		ui.out.Printf("Next: %s\n", r.Next)
	}
	if tail != "" {
		const shownLines = 20
		lines := strings.Split(tail, "\n")
		ui.out.Printf("\nIts last output on stderr:\n")
		ui.out.Lines("  | ", strings.Join(lines[max(len(lines)-shownLines, 0):], "\n"))
		if strings.Contains(tail, "[secret]") {
			ui.out.Printf("[secret] stands for one of the entry's variables, or for a credential among its arguments.\n")
		}
	}
}

func (r report) facts(activity events.Activity) [][2]string {
	catalog, calls, retry := "never listed", "", ""
	if r.Listed {
		catalog = describeCatalog(r.Status)
		if !activity.Listed.IsZero() {
			catalog += ", listed " + display.Ago(activity.Listed)
		}
		if flags := (report{Personal: r.Personal, Status: client.Status{Stale: r.Stale, Expired: r.Expired, Held: r.Held}, Activity: &events.Activity{Slowed: activity.Slowed}}).note(); flags != "" {
			catalog += " (" + flags + ")"
		}
	}
	if r.Activity != nil {
		calls = fmt.Sprintf("%d done, %d failed, %d running, %d queued", activity.Calls, activity.Failures, activity.Running, activity.Queued)
		if activity.Calls > 0 {
			calls += fmt.Sprintf("; %s on average", (activity.Busy.Std() / time.Duration(activity.Calls)).Round(10*time.Microsecond))
		}
	}
	start := ""
	switch {
	case r.Start == events.OnUse && activity.Instances > 0:
		start = "on use; it has " + display.Count(activity.Instances, "instance") + " running"
	case r.Asleep:
		start = "on use; it is asleep, and a call starts it"
	case r.Start == events.OnUse:
		start = "on use; it is awake"
	}
	if r.Attempt > 0 && r.Asleep {
		retry = fmt.Sprintf("with the next call, after %s", display.Count(r.Attempt, "failure"))
	} else if r.Attempt > 0 {
		retry = fmt.Sprintf("now, after %s", display.Count(r.Attempt, "failure"))
		if wait := time.Until(r.NextTry); wait >= time.Second {
			retry = fmt.Sprintf("in %s, after %s", display.Span(wait), display.Count(r.Attempt, "failure"))
		}
	}
	return [][2]string{
		{"Target", cmp.Or(activity.Endpoint, r.Target)}, {"Transport", string(r.Transport)}, {"Start", start}, {"Protocol", activity.Protocol}, {"Source", r.Source},
		{"Owner", r.Owner}, {"Catalog", catalog}, {"Calls", calls}, {"Next try", retry},
		{"Variables", environ.Advice(r.Withheld)},
	}
}
