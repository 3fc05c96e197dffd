package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/environ"
)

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
