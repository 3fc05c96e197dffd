package harness

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

//go:embed loopback.cjs
var loopbackScript []byte

// Modules is an installed node_modules folder.
type Modules struct{ Dir string }

// NPM installs what the package-lock.json of a folder pins, unless it is there
// already. The folder is relative to the repository's. To add a package, run
// `npm install --save-exact NAME@VERSION` in it.
func NPM(tb testing.TB, folder string) Modules {
	tb.Helper()
	dir := filepath.Join(Root(tb), filepath.FromSlash(folder))
	if err := install(dir); err != nil {
		tb.Fatalf("installing the npm packages of %s: %v", folder, err)
	}
	return Modules{filepath.Join(dir, "node_modules")}
}

// Bin returns the path of a package's command.
func (m Modules) Bin(name string) string { return filepath.Join(m.Dir, ".bin", name) }

// Loopback returns the variable, as NAME=value, that makes a Node process and its
// children listen on 127.0.0.1 where they ask for every interface. Each listener
// is announced on standard error, as "loopback: listening on 127.0.0.1:PORT".
func (m Modules) Loopback() string {
	return fmt.Sprintf("NODE_OPTIONS=--require %q", filepath.Join(m.Dir, ".loopback.cjs"))
}

func install(dir string) error {
	pinned, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		return err
	}
	// The lock file is opened read-only, and only to keep two installs apart.
	lock := flock.New(filepath.Join(dir, "package-lock.json"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	stamp := filepath.Join(dir, "node_modules", ".installed")
	if installed, _ := os.ReadFile(stamp); !bytes.Equal(installed, pinned) {
		cmd := exec.Command("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		if err := os.WriteFile(stamp, pinned, 0o600); err != nil {
			return err
		}
	}
	script := filepath.Join(dir, "node_modules", ".loopback.cjs")
	if written, _ := os.ReadFile(script); bytes.Equal(written, loopbackScript) {
		return nil
	}
	return os.WriteFile(script, loopbackScript, 0o600)
}
