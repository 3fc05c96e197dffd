//go:build linux

package integration_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

// standInSystemctl notes what it is asked, and starts the unit's command as systemd would.
const standInSystemctl = `#!/bin/sh
echo "$*" >>"$HOME/asked"
case "$*" in *start*|*" enable --now"*)
	eval "set -- $(sed -n 's/^ExecStart=//p' "$HOME/.config/systemd/user/toolberth.service")"
	BY_SYSTEMD=1 "$@" </dev/null >/dev/null 2>&1 &
esac
`

func TestTheLoginServiceTakesOverFromTheBackground(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	systemctl := box.Write("my bin/systemctl", standInSystemctl)
	if err := os.Chmod(systemctl, 0o700); err != nil {
		t.Fatal(err)
	}
	box.With("PATH="+box.Temp()).Expect(1, harness.Args("service install"), "systemctl", "still starts with the first client")
	box = box.With("PATH=.:" + filepath.Dir(systemctl) + ":/usr/bin:/bin")
	bySystemd := func() bool {
		env, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(serviceOf(box).PID), "environ"))
		return strings.Contains(string(env), "BY_SYSTEMD=1")
	}
	box.Expect(0, harness.Args("service start"), "in the background", "not installed")
	box.With("TOOLBERTH_KEY="+harness.NewKey()).Expect(1, harness.Args("service install"), "--key-file")

	unit := filepath.Join(box.Home, ".config/systemd/user/toolberth.service")
	box.Expect(0, harness.Args("service install"), "in the background", "installed, as "+unit)
	text, _ := os.ReadFile(unit)
	harness.Contains(t, string(text), harness.Binary(t), box.Data, `"PATH=`+filepath.Dir(systemctl)+`:/usr/bin:/bin"`)
	if !bySystemd() {
		t.Error("the serve from before still has the folder")
	}
	box.Expect(0, harness.Args("service status --data", filepath.Join(box.Home, "other")), "for another data folder")

	box.Must("service", "stop")
	box.Must("stdio")
	if !bySystemd() {
		t.Error("stdio went round the service")
	}

	box.Expect(0, harness.Args("service uninstall"), "Removed "+unit)
	box.Expect(0, harness.Args("service uninstall"), "not installed")
	asked, _ := os.ReadFile(filepath.Join(box.Home, "asked"))
	harness.Contains(t, string(asked), "--user disable --now toolberth.service")
}
