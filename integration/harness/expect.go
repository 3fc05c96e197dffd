package harness

import (
	"strings"
	"testing"
)

// Contains fails the test unless text has every part. A run of white space counts
// as one space, so that a table's rows can be given without their padding.
func Contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			tb.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// Lacks fails the test if text has any of the parts.
func Lacks(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			tb.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

// Expect runs a command that has to exit with code, and print every part on one
// stream or the other.
func (b *Box) Expect(code int, args []string, parts ...string) Result {
	b.tb.Helper()
	r := b.Run(args...)
	if r.Code != code {
		b.tb.Errorf("toolberth %s: exit %d, want %d\n%s%s", strings.Join(args, " "), r.Code, code, r.Stdout, r.Stderr)
	}
	Contains(b.tb, r.Stdout+r.Stderr, parts...)
	return r
}

// Args returns the words of a command line, followed by any more as they are.
func Args(line string, more ...string) []string { return append(strings.Fields(line), more...) }
