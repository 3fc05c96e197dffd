//go:build unix

package integration_test

import (
	"context"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestWhatWasGivenTheFoldersKeyOutlivesARotation(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	saveServers(box, harness.Servers{"s": harness.Stdio(up)})
	box.Must("service", "start")
	url, old := box.Fleet()
	keyed := box.With("TOOLBERTH_KEY=" + old)
	shell := keyed.With("NATS_URL=" + url)
	client := openStdio(t, keyed.Command("stdio"), mcptest.LegacyVersion, "s__echo")

	rotation := shell.Expect(0, harness.Args("key rotate --yes"), "The fleet now has key")
	harness.Lacks(t, rotation.Stderr, `"level"`)
	_, key := box.Fleet()
	for _, stale := range []*harness.Box{keyed, shell} {
		if _, renewed := stale.Fleet(); renewed == old || renewed != key {
			t.Error("env does not print the new key in a shell that has the old one")
		}
	}

	killServe(t, box)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	if err := client.echo(ctx, "s__echo", "back"); err != nil {
		t.Errorf("the client does not get its serve back: %v", err)
	}
}
