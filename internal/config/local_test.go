package config

import (
	"os/exec"
	"runtime"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func reread(t *testing.T, s Server, folder string, variables ...string) events.Endpoint {
	t.Helper()
	e, err := Reread(&s.Spec, folder, testOptions(variables...))
	must(t, err)
	return e
}

func TestAnEntryIsReadAgainInAClientsFolder(t *testing.T) {
	t.Parallel()
	const folder = "/work/${A} ~"
	for keys, want := range map[string][]string{
		`"sharing": "project"`:                               {folder, folder, "file:///work/$%7BA%7D%20~"},
		`"sharing": "project", "cwd": "sub", "roots": []`:    {folder + "/sub", folder},
		`"sharing": "project", "cwd": "/abs", "roots": "/r"`: {"/abs", folder, "file:///r"},
		`"sharing": "session", "inheritCwd": true`:           {folder, folder},
		`"inheritEnv": "*"`:                                  {"/conf", "/conf"},
	} {
		e := reread(t, valid(t, one(`{"command": "x", "args": ["${workspaceFolder}"], `+keys+`}`)), folder)
		equal(t, keys, append([]string{e.Dir, e.Args[0]}, e.Roots...), want)
	}
}

func TestAClientsVariablesFillThePlaceholders(t *testing.T) {
	t.Parallel()
	const entry = `{"url": "https://${HOST:-usual.test}/mcp", "headers": {"X-Key": "${KEY}"}, "inheritEnv": []}`
	lacking := valid(t, one(entry))
	equal(t, "missing", lacking.Missing, []string{"KEY"})
	equal(t, "the endpoint of its own", lacking.Spec.Endpoint, events.Endpoint{})
	e := reread(t, lacking, "", "KEY", "clients-key", "HOST", "own.test")
	equal(t, "the client's", []string{e.URL, e.Headers["X-Key"]}, []string{"https://own.test/mcp", "clients-key"})
	if _, err := Reread(&lacking.Spec, "", testOptions()); err == nil {
		t.Error("it was read with no key at all")
	}
	e = reread(t, one(entry, "KEY", "readers-key", "HOST", "readers.test"), "")
	equal(t, "for a client with neither", []string{e.URL, e.Headers["X-Key"]}, []string{"https://usual.test/mcp", "readers-key"})
}

func TestOnlyEntriesThatAClientCanChangeAreLocal(t *testing.T) {
	t.Parallel()
	for _, entry := range []string{
		`{"command": "x", "sharing": "session"}`,
		`{"url": "https://h.test", "inheritEnv": "*"}`,
		`{"command": "x", "inheritEnv": "*", "exclusive": true}`,
		`{"command": "${UNSET}", "inheritEnv": "*", "drift": "perhaps"}`,
		`{"command": "x", "inheritEnv": "A=b"}`,
	} {
		if s := one(entry); s.Spec.Local != nil {
			t.Errorf("%s has %+v", entry, s.Spec.Local)
		}
	}
}

func TestAFoldersNameIsNeverRunAsAScript(t *testing.T) {
	t.Parallel()
	const folder = `/a b/'"$(echo ran); echo ran`
	code := one(`{"command": "python", "args": ["-c", "run('${workspaceFolder}')"], "sharing": "project"}`)
	if _, err := Reread(&code.Spec, folder, testOptions()); err == nil {
		t.Error("it was put into Python's code")
	}
	if runtime.GOOS == "windows" {
		return
	}
	const script = `printf '%s|' ${workspaceFolder} \"${workspaceFolder}/x\" '${workspaceFolderBasename}'`
	e := reread(t, one(`{"command": "sh", "args": ["-c", "`+script+`"], "sharing": "project"}`), folder)
	cmd := exec.Command(e.Command, e.Args...)
	for name, value := range e.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.Output()
	must(t, err)
	equal(t, "printed", string(out), folder+"|"+folder+"/x|"+folder[len("/a b/"):]+"|")
}
