package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/admin/advice"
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
