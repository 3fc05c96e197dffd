package login

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEachSystemHasItsFile(t *testing.T) {
	t.Parallel()
	home, elsewhere := t.TempDir(), t.TempDir()
	for _, c := range []struct{ system, configHome, want string }{
		{"linux", "", home + "/.config/systemd/user/toolberth.service"},
		{"linux", "relative", home + "/.config/systemd/user/toolberth.service"},
		{"linux", elsewhere, elsewhere + "/systemd/user/toolberth.service"},
		{"darwin", elsewhere, home + "/Library/LaunchAgents/io.github.toolberth.plist"},
	} {
		if m, err := managerOf(c.system, home, c.configHome, 501); err != nil || m.File != filepath.FromSlash(c.want) {
			t.Errorf("%+v: %q, %v", c, m.File, err)
		}
	}
	if _, err := managerOf("windows", home, "", -1); !errors.Is(err, ErrUnsupported) {
		t.Errorf("on Windows: %v", err)
	}
}

func TestAUnitTakesEveryWordLiterally(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		service Service
		want    string
	}{
		{Service{Command: []string{"/opt/my tools/100%/toolberth", "run"}}, `ExecStart="/opt/my tools/100%%/toolberth" "run"`},
		{Service{Command: []string{"/bin/t", `/a "b" 'c' \ $HOME ${X} %h`, ";"}}, `ExecStart="/bin/t" "/a \"b\" 'c' \\ $$HOME $${X} %%h" ";"`},
		{Service{Command: []string{"/home/o'brien/$t", "run"}}, `ExecStart="/bin/sh" "-c" "exec \"$$0\" \"$$@\"" "/home/o'brien/$$t" "run"`},
		{Service{Command: []string{"/bin/t"}, Env: []string{`PATH=/a b:/$c/%d/"e"`}}, `Environment="PATH=/a b:/$c/%%d/\"e\""`},
	} {
		if text := unitText(c.service); !strings.Contains(text, "\n"+c.want+"\n") {
			t.Errorf("no line %s in\n%s", c.want, text)
		}
	}
}

func TestAnAgentTakesEveryWordLiterally(t *testing.T) {
	t.Parallel()
	const odd = `/Users/a & b/<c>/"d" 'e' ]]> --> %h $X é`
	command := []string{odd + "/toolberth", "--data", odd}
	var plist struct {
		Command []string `xml:"dict>array>string"`
		Values  []string `xml:"dict>dict>string"`
		Keys    []string `xml:"dict>dict>key"`
	}
	text := plistText(Service{Command: command, Env: []string{"PATH=/a=b:" + odd}})
	if err := xml.Unmarshal([]byte(text), &plist); err != nil || !slices.Equal(plist.Command, command) ||
		!slices.Equal(plist.Values, []string{"/a=b:" + odd}) || !slices.Equal(plist.Keys, []string{"PATH", "SuccessfulExit"}) {
		t.Errorf("read %+v, %v from\n%s", plist, err, text)
	}
}

// standIns puts a systemctl and a launchctl alone on the PATH. They note what they are
// asked, and refuse while the file "refuse" is beside them.
func standIns(t *testing.T) (dir string, asked func() string) {
	t.Helper()
	if _, err := os.Stat("/bin/sh"); err != nil {
		t.Skip("the stand-ins are shell scripts")
	}
	dir = t.TempDir()
	const script = "#!/bin/sh\necho \"$*\" >>\"$PATH/asked\"\n[ ! -e \"$PATH/refuse\" ] || { echo 'no bus' >&2; exit 1; }\n"
	for _, name := range []string{"systemctl", "launchctl"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	return dir, func() string {
		text, _ := os.ReadFile(filepath.Join(dir, "asked"))
		return string(text)
	}
}

func TestTheManagerIsToldOfEachStep(t *testing.T) {
	for system, want := range map[string]string{
		"linux": `--user daemon-reload
--user enable --now toolberth.service
--user start toolberth.service
--user disable --now toolberth.service
--user daemon-reload
`,
		"darwin": `bootout gui/501/io.github.toolberth
enable gui/501/io.github.toolberth
bootstrap gui/501 FILE
kickstart gui/501/io.github.toolberth
bootout gui/501/io.github.toolberth
`,
	} {
		t.Run(system, func(t *testing.T) {
			dir, asked := standIns(t)
			m, _ := managerOf(system, t.TempDir(), "", 501)
			service := func(data string) Service { return Service{Command: []string{"/bin/t", "--data", data}} }
			if err := m.Install(t.Context(), service("/a & $b")); err != nil || !m.HasArgument("/a & $b") || m.HasArgument("/a") {
				t.Fatalf("after installing: %v", err)
			}
			if err := errors.Join(m.Start(t.Context()), m.Uninstall(t.Context())); err != nil || m.Installed() {
				t.Fatalf("after uninstalling: %v", err)
			}
			if got := strings.ReplaceAll(asked(), m.File, "FILE"); got != want {
				t.Errorf("it was asked\n%s", got)
			}

			if err := m.Install(t.Context(), service("/a\nExecStartPre=x")); err == nil || m.Installed() {
				t.Errorf("with a line break: %v", err)
			}
			if err := errors.Join(m.Install(t.Context(), service("/old")), os.WriteFile(filepath.Join(dir, "refuse"), nil, 0o600)); err != nil {
				t.Fatal(err)
			}
			if err := m.Install(t.Context(), service("/new")); err == nil || !strings.Contains(err.Error(), "no bus") || !m.HasArgument("/old") {
				t.Errorf("refused, over an earlier one: %v", err)
			}
			if err := m.Uninstall(t.Context()); err != nil || m.Install(t.Context(), service("/new")) == nil || m.Installed() {
				t.Errorf("refused, with none: %v", err)
			}
		})
	}
}
