// Package guards_test ties docs/guarantees.md to the tests that it names, and checks
// that every guard's patch applies. With the build tag guards,
// it also takes each guard out and checks that its test fails.
package guards_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

// testName is a test, and the folder of its package.
type testName struct{ folder, name string }

// documented returns the tests that the page names, by the ID of their guarantee.
func documented(t *testing.T) map[string][]testName {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(root, "docs/guarantees.md"))
	if err != nil {
		t.Fatal(err)
	}
	heading, item := regexp.MustCompile(`^### ([A-Z]\d+)\b`), regexp.MustCompile(`^- ([a-z/]+): `)
	quoted := regexp.MustCompile("`(Test\\w+)`")
	named, id, folder := map[string][]testName{}, "", ""
	for line := range strings.Lines(string(page)) {
		if m := heading.FindStringSubmatch(line); m != nil {
			id, folder, named[m[1]] = m[1], "", nil
		} else if m := item.FindStringSubmatch(line); m != nil {
			folder = m[1]
		}
		for _, m := range quoted.FindAllStringSubmatch(line, -1) {
			named[id] = append(named[id], testName{folder, m[1]})
		}
	}
	if len(named) == 0 {
		t.Fatal("docs/guarantees.md has no guarantee")
	}
	return named
}

func TestEveryGuaranteeNamesTestsThatExist(t *testing.T) {
	repository := os.DirFS(root)
	for id, tests := range documented(t) {
		if len(tests) == 0 {
			t.Errorf("%s names no test", id)
		}
		for _, test := range tests {
			files, err := fs.Glob(repository, test.folder+"/*_test.go")
			if err != nil {
				t.Fatal(err)
			}
			found := false
			for _, file := range files {
				source, err := fs.ReadFile(repository, file)
				if err != nil {
					t.Fatal(err)
				}
				found = found || strings.Contains(string(source), "\nfunc "+test.name+"(t *testing.T)")
			}
			if !found {
				t.Errorf("%s names %s, which is not in the folder %q", id, test.name, test.folder)
			}
		}
	}
}
