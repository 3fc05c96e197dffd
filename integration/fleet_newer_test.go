package integration_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestASpecWithAnUnknownKeyWaitsForANewerWorker(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Serve()
	file := box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)})
	for _, placement := range []map[string]string{{"needs=quotas": "a-newer-worker"}, nil} {
		box.Must("apply", file)
		box.AwaitReady("up")
		registerAsALaterVersion(t, box, "up", placement)
		awaitNewerWorker(t, box, up)
	}
}

func TestWorkersAndCommandsKeepARecordsUnknownFields(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t), patiently(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Serve()
	box.Must("apply", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
	box.AwaitReady("up")
	s, _ := openStore(t, box)
	_, err := s.Records.Bucket.Update(ctx, "default.up", nil, func(value []byte) ([]byte, error) {
		return append([]byte(`{"later":{"n":1},`), value[1:]...), nil
	})
	noError(t, err)

	up.SetTools(mcptest.Tools("echo", "counter")...)
	box.Must("refresh", "up")
	box.Must("reconnect", "up")
	box.Must("apply", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("callTimeout", "9s")}))
	entry, err := s.Records.Latest(ctx, "default.up")
	noError(t, err)
	if got := gjson.GetBytes(entry.Value, "[later.n,catalog.tools,connections]").Raw; got != "[1,2,2]" {
		t.Errorf("got %s from %s", got, entry.Value)
	}
}
