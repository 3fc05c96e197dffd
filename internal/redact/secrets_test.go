package redact

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestEverySourceOfSecretsIsStruck(t *testing.T) {
	t.Parallel()
	s := &Secrets{endpoint: &events.Endpoint{
		URL:     "https://someone:pw%2F1@example.test/mcp/path-secret?key=q%201&v=2",
		Headers: map[string]string{"Authorization": "Bearer head-secret", "Cookie": "a=crumb1; b=crumb2"},
		Env:     map[string]string{"PIN_KEY": "4711", "DEBUG": "true", "DB": "postgres://u:db-pass@example.test/d", "PEM": "line-one\nline-two", "Q": `say "when"`},
		Args:    []string{"--verbose", "--token", "t0k", "--url=arg-secret", "positional", "--header", "X-Key: Bearer inner-secret"},
		Secrets: []string{"zq"},
	}}
	for secret := range strings.SplitSeq(`pw/1|pw%2F1|someone|path-secret|q 1|q%201|head-secret|crumb1|crumb2|4711|db-pass|line-two|say \"when\"|t0k|arg-secret|positional|inner-secret|zq`, "|") {
		equal(t, secret, s.Quote("("+secret+")"), "("+struck+")")
	}
	const harmless = "--verbose is true at /mcp, v=2"
	equal(t, "harmless text", s.Quote("\x1b[31m"+harmless+"\a\n"), harmless)
	long := s.Quote(strings.Repeat("x", maxQuote-5) + "head-secret" + strings.Repeat("y", 1<<20))
	equal(t, "cut through a secret", long, strings.Repeat("x", maxQuote-5)+struck[:5]+"…")
}

func TestAnAdminIsShownTheCommandOrURLLessItsSecrets(t *testing.T) {
	t.Parallel()
	for want, e := range map[string]events.Endpoint{
		"/usr/bin/npx -y @scope/server '/my files' --token [secret] stdio": {
			Command: "/usr/bin/npx", Args: []string{"-y", "@scope/server", "/my files", "--token", "stdio-and-more", "stdio"},
		},
		"https://ann:[secret]@example.test/teams/billing/[secret]/mcp?k=[secret]&v=2": {
			URL: "https://ann:a%2fb%21@example.test/teams/billing/Zq81xXv02LmPa7/mcp?k=plainword&v=2",
		},
		"https://example.test/[secret]/mcp": {URL: "https://example.test/acme/mcp", Secrets: []string{"acme"}},
	} {
		equal(t, "shown", Show(&e), want)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
