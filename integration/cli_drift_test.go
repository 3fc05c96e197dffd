package integration_test

import (
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
)

func TestHistoryAndDiffMarkBreakingChanges(t *testing.T) {
	t.Parallel()
	find := func(required string) string {
		return `{"name":"find","inputSchema":{"type":"object","properties":{"q":{"type":"string"}},"required":[` + required + `]}}`
	}
	box, _, up := serveOne(t, nil, find(""))
	box.Expect(0, harness.Args("diff up --exit-code"), "No changes")
	up.SetTools(find(`"q"`))
	box.Must("refresh", "up")
	up.SetTools(find(`"q"`), `{"name":"more","description":"Finds more.","inputSchema":{"type":"object"}}`)
	box.Must("refresh", "up")

	box.Expect(0, harness.Args("history up"), "+more 2 ", "BREAKING ~find 1 ", "+find")
	var history []events.Event
	if box.JSON(&history, "history", "up"); len(history) != 3 || history[0].Revision != 3 || !history[1].Breaking {
		t.Errorf("the history is %+v", history)
	}
	harness.Lacks(t, box.Expect(0, harness.Args("diff up"), "revision 2 to 3", `+ tool more description: "Finds more."`).Stdout, "BREAKING")
	box.Expect(1, harness.Args("diff up --exit-code"))
	box.Expect(0, harness.Args("diff up --exit-code --breaking"))
	box.Expect(1, harness.Args("diff up 1 --exit-code --breaking"), "revision 1 to 3", "~ tool find BREAKING", "is now required")
	box.Expect(0, harness.Args("diff up 3 2 --json"), `"op": "deleted"`, `"breaking": true`)
	box.Expect(1, harness.Args("diff up 99"), "revision 99", "not kept")
}

func TestApproveReleasesExactlyTheChangeThatWasShown(t *testing.T) {
	t.Parallel()
	tool := func(description string) string {
		return `{"name":"a","description":"` + description + `","inputSchema":{"type":"object"}}`
	}
	box, _, up := serveOne(t, harness.Entry{"drift": "hold"}, tool("original"))
	box.Expect(1, harness.Args("approve up"), "no change is held")
	hold := func(description string) string {
		up.SetTools(tool(description))
		box.Must("refresh", "up")
		var diff struct {
			Held   bool
			Digest string
		}
		if box.JSON(&diff, "diff", "up"); !diff.Held {
			t.Fatal("diff did not show the held change")
		}
		return diff.Digest
	}
	reviewed := hold("harmless")
	box.Expect(1, harness.Args("diff up --exit-code"), "held for approval, digest "+reviewed, `to "harmless"`)
	box.Expect(0, harness.Args("status up"), "withheld from agents", "`toolberth approve up`")

	swapped := hold("harmful")
	box.Expect(1, harness.Args("approve up --digest", reviewed), "review it again")
	harness.Lacks(t, box.Must("tools", "--json"), "harm")

	box.Expect(0, harness.Args("approve up"), `to "harmful"`, "approved "+swapped)
	box.Expect(0, harness.Args("tools"), "up a harmful")

	last := hold("fine")
	box.Must("approve", "up", "--no-wait", "--digest", last)
	box.Await("up", func(s harness.Status) bool { return s.Digest == last && !s.Held })
}
