package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// checkServer holds for whatever is read.
func checkServer(t *testing.T, s Server) {
	t.Helper()
	must(t, events.CheckName(s.Spec.Name))
	ep := s.Spec.Endpoint
	if s.Spec.Invalid != "" {
		equal(t, "endpoint of an invalid server", ep, events.Endpoint{})
	} else if !s.Spec.Disabled && (ep.Command == "") == (ep.URL == "") {
		t.Errorf("a valid server needs a command or a URL: %+v", ep)
	}
}

// namesFiles keeps a fuzzer from reading the machine's own files.
func namesFiles(text string) bool {
	text = tree.Fold(text)
	return strings.Contains(text, "file") || strings.Contains(text, "tls")
}

func FuzzLoad(f *testing.F) {
	for _, dialect := range Dialects() {
		data, err := os.ReadFile(examplePath(dialect))
		must(f, err)
		f.Add(filepath.Ext(examplePath(dialect)), data)
	}
	f.Add("", []byte("x: &x {command: x}\nmcpServers: {a: {<<: [*x]}}"))
	f.Add("", []byte("[[servers]]\nname = '''a'''\nenv = {a.b = [1]}"))
	f.Add("", []byte(`{"projects": {"/p": {"mcpServers": {"a": {}}}}, "mcpServers": {"a": {}}}`))
	f.Fuzz(func(t *testing.T, ext string, data []byte) {
		if namesFiles(string(data)) {
			_, _, _ = tree.Parse(ext, data)
			return
		}
		file, err := parse("/conf/c"+ext, data, exampleOptions)
		if err != nil {
			return
		}
		for i, s := range file.Servers {
			checkServer(t, s)
			if i > 0 && file.Servers[i-1].Spec.Name >= s.Spec.Name {
				t.Errorf("names are not sorted and distinct: %q", names(file))
			}
		}
		again, err := parse("/conf/c"+ext, data, exampleOptions)
		must(t, err)
		equal(t, "second reading", specBytes(t, again), specBytes(t, file))
	})
}

func FuzzEntry(f *testing.F) {
	f.Add(uint8(0), `{"command": "A=b run 'c d' ${DOCS_URL:-${E}} ~/f", "args": ["--k=$DOCS_TOKEN"], "timeout": 1e3}`)
	f.Add(uint8(5), `{"url": "https://u:p@h/a?b=$C", "oauth": {"redirectUri": "http://localhost:1"}, "includeTools": ["a(b)"]}`)
	f.Add(uint8(11), `{"command": {"path": "x"}, "env": {"A": "{{B}}${{ inputs.c }}"}, "roots": ["r"], "maxResultBytes": "1kB"}`)
	f.Fuzz(func(t *testing.T, dialect uint8, entry string) {
		if namesFiles(entry) {
			return
		}
		o := exampleOptions
		o.Dialect = Dialects()[int(dialect)%len(Dialects())]
		checkServer(t, Entry("s", []byte(entry), "/conf", o))
	})
}

func FuzzEnvFile(f *testing.F) {
	f.Add("# a\nexport A=\"b\\n${C:-d}\" # e\nF='g'\nH=i")
	f.Fuzz(func(t *testing.T, text string) {
		if namesFiles(text) {
			return
		}
		x := expand.New(new(field.Reader), expand.Scope{LookupEnv: exampleOptions.LookupEnv, Home: exampleOptions.Home})
		x.ReadEnvFile(field.Field{}, text)
		for name := range x.Variables.Own {
			if name == "" || strings.ContainsAny(name, "= \n") {
				t.Errorf("read a variable named %q", name)
			}
		}
	})
}
