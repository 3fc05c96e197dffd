package integration_test

import (
	"net/http"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// probe returns the status of a GET with no token.
func probe(t *testing.T, client *http.Client, url string) int {
	t.Helper()
	resp, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestReadyzFollowsNATSAndHealthzDoesNot(t *testing.T) {
	t.Parallel()
	bus := natstest.Start(t)
	gateway := harness.New(t).OnNATS(bus.URL()).Gateway()
	expect := func(ready int) {
		t.Helper()
		if got := probe(t, http.DefaultClient, gateway.URL+"/healthz"); got != http.StatusOK {
			t.Errorf("/healthz answered %d", got)
		}
		if got := probe(t, http.DefaultClient, gateway.URL+"/readyz"); got != ready {
			t.Errorf("/readyz answered %d, want %d", got, ready)
		}
	}
	expect(http.StatusOK)
	bus.Stop()
	gateway.AwaitLog("lost NATS")
	expect(http.StatusServiceUnavailable)
	bus.Restart()
	gateway.AwaitLog("NATS is back")
	expect(http.StatusOK)
	gateway.Stop()
	if lost, back := gateway.Logged("lost NATS"), gateway.Logged("NATS is back"); len(lost) != 1 || len(back) != 1 {
		t.Errorf("one outage was logged as %q and %q", lost, back)
	}
}
