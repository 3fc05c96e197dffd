package integration_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestServeUsesAGivenKeyAndKeepsItOutOfTheFolder(t *testing.T) {
	t.Parallel()
	box, key := harness.New(t), harness.NewKey()
	keyFile, inFolder := box.Write("my.key", key+"\n"), filepath.Join(box.Data, "fleet.key")
	start := harness.Args("serve --listen 127.0.0.1:0 --nats-listen 127.0.0.1:0")

	serve := box.Serve("--key-file", keyFile)
	if _, err := os.Stat(inFolder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder has a key: %v", err)
	}
	box.Must("status")
	box.Expect(1, harness.Args("token create ann"), "needs the fleet key")
	box.Must("token", "create", "ann", "--key-file", keyFile)
	var exported []string
	for line := range strings.Lines(box.Must("env", "--key-file", keyFile)) {
		exported = append(exported, strings.ReplaceAll(strings.TrimSpace(strings.TrimPrefix(line, "export ")), "'", ""))
	}
	serve.Stop()

	box.Expect(1, start, "is missing", "--key-file")
	box.With("TOOLBERTH_KEY="+harness.NewKey()).Expect(1, start, "wrong fleet key")
	serve = box.With(exported...).Serve()
	box.Expect(0, harness.Args("token list --key-file", keyFile), "ann")
	serve.Stop()

	if err := os.WriteFile(inFolder, []byte(key), 0o600); err != nil {
		t.Fatal(err)
	}
	box.With("TOOLBERTH_KEY="+harness.NewKey()).Expect(1, start, "wrong fleet key", "differs from the data folder's", inFolder)
	box.Serve("--key-file", keyFile)
}
