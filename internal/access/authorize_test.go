package access

import (
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestEachActionNeedsItsRole(t *testing.T) {
	for action, want := range map[Action][3]bool{
		See: {true, true, true},
		Use: {false, true, true}, StartInstance: {false, true, true}, BringServer: {false, true, true}, RefreshPrivate: {false, true, true},
		Refresh: {false, false, true}, Reconnect: {false, false, true}, SeeWithheld: {false, false, true},
		Approve: {false, false, true}, SeeOutput: {false, false, true},
		Register: {}, ManageCredentials: {false, false, true}, ManageTokens: {}, ReadAudit: {false, false, true},
		SeeAllTenants:         {},
		"do what has no rule": {},
	} {
		for i, role := range []Role{Read, Call, Admin} {
			c := &Caller{Role: role}
			refusal := Authorize(c, action, Target{})
			if (refusal == nil) != want[i] || c.May(action, Target{}) != want[i] || refusal != nil && refusal.Code != events.Denied {
				t.Errorf("%s may %s: %v, want %v", role, action, refusal, want[i])
			}
		}
		if may := (&Caller{Role: Owner}).May(action, Target{}); may != (want[2] || action == Register || action == ManageTokens) {
			t.Errorf("an owner may %s: %v", action, may)
		}
		if (&Caller{Role: "root"}).May(action, Target{}) {
			t.Errorf("a role that is not known may %s", action)
		}
	}
}

func TestWhatATokenDoesNotCoverDoesNotExist(t *testing.T) {
	c := &Caller{Tenant: "acme", Role: Call, Servers: []string{"git*"}, Tools: []string{"get_*"}}
	for _, step := range []struct {
		action Action
		target Target
		want   events.Code
	}{
		{Use, Tool("github", "get_issue"), ""},
		{Use, Server("github"), ""},
		{Use, Tool("github", "delete"), events.UnknownTool},
		{Use, Tool("github", ""), events.UnknownTool},
		{Use, Tool("jira", "get_issue"), events.UnknownServer},
		{See, Server(""), events.UnknownServer},
		{Refresh, Server("jira"), events.UnknownServer},
		{Refresh, Server("github"), events.Denied},
		{BringServer, Target{}, events.Denied},
	} {
		var got events.Code
		if refusal := Authorize(c, step.action, step.target); refusal != nil {
			got = refusal.Code
		}
		if got != step.want {
			t.Errorf("%s on %+v: %q, want %q", step.action, step.target, string(got), string(step.want))
		}
	}
}
