package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testOptions gives a fixed home and only the variables that are listed, as
// name and value in turn.
func testOptions(variables ...string) Options {
	return Options{Home: "/home/u", LookupEnv: func(name string) (string, bool) {
		for pair := range slices.Chunk(variables, 2) {
			if pair[0] == name {
				return pair[1], true
			}
		}
		return "", false
	}}
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load reads content as if it were the file /conf/name.
func load(t *testing.T, name, content string, variables ...string) *File {
	t.Helper()
	file, err := parse(filepath.Join("/conf", name), []byte(content), testOptions(variables...))
	must(t, err)
	return file
}

func one(entry string, variables ...string) Server {
	return Entry("s", []byte(entry), "/conf", testOptions(variables...))
}

func valid(t *testing.T, s Server) Server {
	t.Helper()
	if s.Spec.Invalid != "" {
		t.Fatalf("%s is invalid: %s", s.Spec.Name, s.Spec.Invalid)
	}
	return s
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: got %q, want it to contain %q", what, got, want)
	}
}

func noted(t *testing.T, notes []Note, want string) {
	t.Helper()
	if !slices.ContainsFunc(notes, func(n Note) bool { return strings.Contains(n.String(), want) }) {
		t.Errorf("no note says %q: %v", want, notes)
	}
}

func names(f *File) []string {
	var names []string
	for _, spec := range f.Specs() {
		names = append(names, spec.Name)
	}
	return names
}
