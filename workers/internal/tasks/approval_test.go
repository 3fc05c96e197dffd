package tasks

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
	"github.com/toolberth/toolberth/internal/upstream"
)

func TestAWebhooksPostKeepsItsFormat(t *testing.T) { goldentest.Pin[notice](t, "notice") }

func TestACallIsAPersonsOwnUnderEachOfHerNames(t *testing.T) {
	signedIn := access.Caller{Name: "p-1", Person: "alice@example.com"}
	for _, c := range []struct {
		maker, admin access.Caller
		own          bool
	}{
		{signedIn, signedIn, true},
		{signedIn, access.Caller{Name: "alice@example.com"}, true},
		{access.Caller{Name: "alice@example.com"}, signedIn, true},
		{signedIn, access.Caller{Name: "p-2", Person: "bob@example.com"}, false},
		{access.Caller{Name: "alice"}, access.Caller{Name: "bob"}, false},
	} {
		r := &record{Caller: c.maker.Name, Approval: &approval{Person: c.maker.Person}}
		if r.ownTo(&c.admin) != c.own {
			t.Errorf("whether the call of %+v is the own of %+v should be %v", c.maker, c.admin, c.own)
		}
	}
}

func TestOnlyAnAttendedCallThatHasNotBegunEndsWithItsCaller(t *testing.T) {
	now := time.Now()
	attended, detached := &approval{Attended: now, Expires: now}, &approval{Expires: now}
	for name, c := range map[string]struct {
		record record
		ends   bool
	}{
		"held":     {record{State: events.TaskAwaitingApproval, Approval: attended}, true},
		"queued":   {record{State: events.TaskQueued, Approval: attended}, true},
		"running":  {record{State: events.TaskWorking, Approval: attended, Claim: &claim{}}, false},
		"detached": {record{State: events.TaskAwaitingApproval, Approval: detached}, false},
	} {
		if (bucket{}).ending(&c.record, unattendedLimit, now) != nil || ((bucket{}).ending(&c.record, unattendedLimit+1, now) != nil) != c.ends {
			t.Errorf("whether a %s call ends past the limit, and only then, should be %v", name, c.ends)
		}
	}
}

func TestAGuardedWebhookReachesNoPrivateAddress(t *testing.T) {
	own := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer own.Close()
	newClient := func(guarded bool) (*http.Client, error) {
		return upstream.HTTPClient(events.Endpoint{Guarded: guarded}, netguard.New(nil))
	}
	for _, guarded := range []bool{false, true} {
		hook := events.Webhook{URL: own.URL + "/swordfish", Secret: "a key of enough bytes", Guarded: guarded}
		err := postWebhook(t.Context(), newClient, hook, &record{Approval: &approval{}}, time.Now())
		if (err != nil) != guarded || err != nil && strings.Contains(err.Error(), "swordfish") {
			t.Errorf("with guarded %v it gave %v", guarded, err)
		}
	}
}
