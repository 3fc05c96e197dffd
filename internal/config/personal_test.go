package config

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

func TestPersonalCredentialsKnowWhereTheKeyGoes(t *testing.T) {
	t.Parallel()
	const remote, child = `"url": "https://h.test", "credentials": "personal"`, `"command": "x", "credentials": "personal"`
	for entry, want := range map[string]string{
		remote: "",
		remote + `, "sharing": "caller", "headers": {"X-Api-Key": "shared", "X-Region": "north"}`: "X-Api-Key",
		child + `, "env": {"GITHUB_TOKEN": "shared", "PATH": "/bin", "NODE_OPTIONS": "-x"}`:       "GITHUB_TOKEN",
		child + `, "env": {"APP_SECRET": "ours"}, "personalKeys": ["USER_KEY", "ACCOUNT"]`:        "ACCOUNT USER_KEY",
		`"command": "x", "personalKeys": "USER_KEY"`:                                              "USER_KEY",
	} {
		spec := load(t, "c.json", `{"mcpServers": {"s": {`+entry+`}}}`).Servers[0].Spec
		if spec.Invalid != "" || spec.Sharing != events.PerCaller || spec.Personal == nil || strings.Join(spec.Personal.Keys, " ") != want {
			t.Errorf("%s: got %+v, want the keys %q", entry, spec, want)
		}
	}
	for entry, want := range map[string]string{
		remote + `, "sharing": "fleet"`:                                                             `must be "caller"`,
		remote + `, "sharing": "session"`:                                                           `must be "caller"`,
		remote + `, "personalKeys": ["A: b"]`:                                                       "one header or variable",
		child + `, "personalKeys": ["PATH"]`:                                                        "may not set it",
		child + `, "personalKeys": ["node_options"]`:                                                "may not set it",
		child + `, "personalKeys": ["LD_PRELOAD"]`:                                                  "may not set it",
		child + `, "args": ["--api-key", "shared-one"]`:                                             "all callers would share",
		child + `, "inheritEnv": ["GITHUB_*"]`:                                                      "inheritEnv",
		`"url": "https://h.test?key=shared", "credentials": "personal"`:                             "all callers would share",
		`"url": "https://h.test", "credentials": "personnal"`:                                       "personal",
		`"url": "https://h.test", "credential": "personal"`:                                         "did you mean",
		`"command": "x", "credentials": "shared", "personalKeys": ["KEY"]`:                          "shared credentials",
		remote + `, "oauth": {"grant": "client_credentials", "clientId": "a", "clientSecret": "b"}`: "client credentials",
	} {
		spec := load(t, "c.json", `{"mcpServers": {"s": {`+entry+`}}}`).Servers[0].Spec
		if got := registry.Admit(spec, 0).Invalid; !strings.Contains(got, want) {
			t.Errorf("%s: the fault is %q, want %q", entry, got, want)
		}
	}
}

func TestASharedSecretDoesNotPassForPersonal(t *testing.T) {
	t.Parallel()
	const child, refused, noted = `"command": "x", "env": {"MY_KEY": "k"}, `, "all callers would share", "still gives every caller"
	for entry, want := range map[string]string{
		child + `"args": ["--header", "Authorization: Bearer shared"]`:       refused,
		child + `"args": ["--header", "x-api-key:shared"]`:                   refused,
		child + `"args": ["run", "-e", "GITHUB_TOKEN=shared", "image"]`:      refused,
		child + `"args": ["${TEAM_TOKEN}"]`:                                  refused,
		`"url": "https://h.test/${TEAM_TOKEN}/mcp"`:                          refused,
		`"url": "https://h.test", "headers": {"X-Account": "${TEAM_TOKEN}"}`: noted,
		`"url": "https://h.test", "headers": {"X-Account": "Bearer shared"}`: noted,
		`"url": "https://h.test/${TEAM}", "headers": {"X-Region": "north"}`:  "",
		child + `"args": ["run", "-e", "MY_KEY", "valkey:latest"]`:           "",
	} {
		server := load(t, "c.json", `{"mcpServers": {"s": {"credentials": "personal", `+entry+`}}}`, "TEAM_TOKEN", "of-the-team", "TEAM", "platform").Servers[0]
		got := server.Spec.Invalid
		for _, note := range server.Notes {
			got += note.Text
		}
		if !strings.Contains(got, want) || want == "" && got != "" || (server.Spec.Invalid != "") != (want == refused) {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}
