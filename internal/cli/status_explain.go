package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/environ"
)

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
			ui.out.Lines("  ", cmp.Or(activity.LastError, &events.CallError{Text: activity.LastFailure}).Text)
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

func describeCallError(e *events.CallError) string {
	if e == nil {
		return ""
	}
	call := strings.TrimSpace(fmt.Sprintf("%s by %s, %s", e.Name, cmp.Or(e.Person, e.Caller), display.Ago(e.Time)))
	if e.Mistake {
		call += ", likely the caller's mistake"
	}
	return strings.TrimSpace(e.Text + " (" + call + ")")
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
		{"Target", cmp.Or(activity.Endpoint, r.Target)}, {"Sandbox", activity.Sandbox},
		{"Transport", string(r.Transport)}, {"Start", start}, {"Protocol", activity.Protocol}, {"Source", r.Source},
		{"Owner", r.Owner}, {"Catalog", catalog}, {"Calls", calls}, {"Last error", describeCallError(activity.LastError)}, {"Next try", retry},
		{"Variables", environ.Advice(r.Withheld)},
	}
}
