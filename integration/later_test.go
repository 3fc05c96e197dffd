package integration_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// registerAsALaterVersion gives a server's spec the key "quotas", and a placement.
func registerAsALaterVersion(t *testing.T, box *harness.Box, name string, placement map[string]string) {
	t.Helper()
	s, key := openStore(t, box)
	labels, err := json.Marshal(placement)
	noError(t, err)
	_, err = s.Records.Update(patiently(t), events.KeyOf("default", name), nil, func(r *events.Record) (*events.Record, error) {
		binding := []string{"spec", r.Tenant, r.Name, string(r.Key())}
		plain, err := key.Open(r.Spec, binding...)
		later := strings.Replace(string(plain), `"spec":{`, fmt.Sprintf(`"spec":{"quotas":[{"deny":"*"}],"placement":%s,`, labels), 1)
		r.Spec, r.SpecSum, r.Placement = key.Seal([]byte(later), binding...), "later", placement
		return r, err
	})
	noError(t, err)
}

// awaitNewerWorker waits until the server "up" has no connection, and says that it needs one.
func awaitNewerWorker(t *testing.T, box *harness.Box, up *mcptest.Server) {
	t.Helper()
	status := box.Await("up", func(s harness.Status) bool { return s.Owner == "" || s.State == events.Invalid })
	harness.Contains(t, status.Error, "needs a newer worker", "quotas")
	harness.Lacks(t, status.Error, "--label")
	if !status.Listed {
		t.Errorf("the registration was lost: %+v", status)
	}
	up.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 0 })
}
