package config

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestALoginsSettingsAreReadAsWritten(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]events.Login{
		`"redirectUri": "http://127.0.0.1:7777/oauth/callback"`: {RedirectURI: "http://127.0.0.1:7777/oauth/callback"},
		`"redirect_uri": "https://app.test/back?a=b"`:           {RedirectURI: "https://app.test/back?a=b"},
		`"callback_url": "http://[::1]:7/"`:                     {RedirectURI: "http://[::1]:7/"},
		`"redirectUri": "127.0.0.1:7778"`:                       {RedirectURI: "http://127.0.0.1:7778"},
		`"authorizationParams": {"hd": "a.test", "prompt": ""}`: {AuthorizationParams: map[string]string{"hd": "a.test", "prompt": ""}},
		// These keep the spec that they have always had.
		`"redirectUri": "http://localhost:7777/callback"`: {},
		`"redirectUri": "/callback"`:                      {},
		`"callbackPort": 7777`:                            {},
	} {
		equal(t, keys, valid(t, one(`{"url": "https://h.test", "oauth": {`+keys+`}}`)).Spec.Login, want)
	}
	equal(t, "strict", one(`{"url": "https://h.test", "oauth": {"strict": true}}`).Spec.Endpoint.OAuth, &events.OAuth{Strict: true})
	if got := one(`{"url": "https://h.test", "oauth": {"authorizationParams": {"state": "x"}}}`).Spec.Invalid; !strings.Contains(got, `"state"`) {
		t.Errorf("a state of its own gave %q", got)
	}
	codex := load(t, "config.toml", "mcp_oauth_callback_url = \"http://localhost:9/cb\"\n[mcp_servers.s]\nurl = \"https://h.test\"\n").Servers[0].Spec
	equal(t, "Codex's", codex.Login.RedirectURI, "http://localhost:9/cb")
	equal(t, "its endpoint's settings", codex.Endpoint.OAuth, nil)
}
