package embedded

import (
	"path/filepath"
	"testing"
)

func TestMacOSAndWindowsHaveTheirOwnDefaultFolder(t *testing.T) {
	home, local := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_STATE_HOME", "")
	for _, c := range []struct{ system, localAppData, want string }{
		{"darwin", local, home + "/Library/Application Support/toolberth"},
		{"windows", "", home + "/AppData/Local/toolberth"},
		{"windows", local, local + "/toolberth"},
	} {
		t.Setenv("LocalAppData", c.localAppData)
		if got, err := defaultDir(c.system); err != nil || got != filepath.FromSlash(c.want) {
			t.Errorf("%+v: %s, %v", c, got, err)
		}
	}
}
