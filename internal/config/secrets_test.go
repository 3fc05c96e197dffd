package config

import (
	"encoding/json"
	"strings"
	"testing"
)

// Guarantee F4, as far as the reader goes.
func TestNoSecretIsShownWhereverItIsPut(t *testing.T) {
	t.Parallel()
	places := []string{
		`"command": "x", "env": {"A": "§"}`,
		`"command": "x", "env": {"A=§": ""}`,
		`"command": "x", "env": "§"`,
		`"command": "x", "env": {"A": "${UNSET:-§}"}`,
		`"command": "x", "env": {"A": "${UNSET:?§}"}`,
		`"command": "x", "envFile": "§"`,
		`"command": "x", "A=§": 1`,
		`"command": "x", "args": ["§", "--plain", "§", "--k=§", "-p§", "K=§", "§=", "/§", "{\"k\": \"§\"}"]`,
		`"command": "x", "args": ["--header", "Authorization: Bearer §", "postgres://u:§@h/db", "https://h.test/§?k=§"]`,
		`"command": "x", "args": "a §"`,
		`"command": "x §"`,
		`"command": "K=§ x"`,
		`"command": "K=§"`,
		`"command": "/not/here §"`,
		`"command": "x '§"`,
		`"command": ["x", "§"]`,
		`"command": "x", "type": "§", "timeout": "§", "disabled": "§", "protocolVersion": "§"`,
		`"url": "https://u:§@h.test/§/mcp?key=§&§#§"`,
		`"url": "https://§@h.test"`,
		`"url": "https://u:§/§@h.test"`,
		`"url": "https://h.test:§"`,
		`"url": "§"`,
		`"url": "https://h.test", "headers": {"A": "§", "B": "§\n", "C: §": ""}`,
		`"url": "https://h.test", "token": "§", "roots": ["https://u:§@h.test"]`,
		`"url": "https://h.test", "bearer_token_env_var": "§", "env_http_headers": {"A": "§"}`,
		`"url": "https://h.test", "oauth": {"clientSecret": "§", "tokenUrl": "§"}, "tls": {"key": "§"}`,
		`"url": "https://h.test", "trust": true, "headers": {"A": "pa$§"}`,
	}
	for _, place := range places {
		for _, secret := range []string{"hunter2", "swordfish", "${S}"} {
			for _, state := range []string{"", `, "disabled": true`} {
				entry := "{" + strings.ReplaceAll(place, "§", secret) + state + "}"
				s := one(entry, "S", "hunter2")
				printed, err := json.Marshal([]any{s, s.Shown.Target(), s.Spec.Invalid, s.Spec.View})
				must(t, err)
				if text := string(printed); strings.Contains(text, "hunter2") || strings.Contains(text, "swordfish") {
					t.Errorf("%s\nis shown as %s", entry, text)
				}
			}
		}
	}
}

func TestShownKeepsWhatIsPlainlyNoSecret(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		`{"command": "npx -y @scope/server-files@1.2 / --token ${S} --level=${S} other"}`: "npx -y @scope/server-files@1.2 / --token ${S} --level=${S} ***",
		`{"command": "uvx", "args": ["mcp-server-git", "--api-key", "mcp-key"]}`:          "uvx mcp-server-git --api-key ***",
		`{"command": "${S}/run", "args": ["${UNSET}"]}`:                                   "/conf/${S}/run ${UNSET}",
		`{"url": "https://${S}.h.test:8/v1/abc/mcp?key=k"}`:                               "https://${S}.h.test:8/v1/***/mcp?key=***",
	} {
		equal(t, entry, one(entry, "S", "hunter2").Shown.Target(), want)
	}
	equal(t, "settings", one(`{"command": "x", "timeout": 5, "enabled_tools": [], "drift": "hold"}`).Shown.Settings,
		map[string]string{"callTimeout": "5s", "includeTools": "[]", "drift": "hold"})
}

func TestSecretsListWhatMustBeStruck(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "token", "from-file\n")
	s := Entry("s", []byte(`{"command": "x",
		"args": ["a-${V}-b", "${HOME}", "${PORT}", "--token", "literal-1", "--api-key=literal-2", "db://u:literal-3@h?sig=literal-4", "--mode", "fast"],
		"env": {"A": "${file:token}", "B": "${PIN_TOKEN}", "AUTH": "Bearer literal-5", "LEVEL": "debug"}}`),
		dir, testOptions("V", "from-variable", "HOME", "/home/u", "PORT", "8080", "PIN_TOKEN", "1234"))
	equal(t, "secrets", valid(t, s).Spec.Endpoint.Secrets,
		[]string{"1234", "from-file", "from-variable", "literal-1", "literal-2", "literal-3", "literal-4", "literal-5"})
}
