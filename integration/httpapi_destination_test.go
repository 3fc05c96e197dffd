package integration_test

import (
	"fmt"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestATokenCannotSendAServersStoredSecretsElsewhere(t *testing.T) {
	t.Parallel()
	box, _, api := startAPI(t, "--allow-network", "127.0.0.0/8")
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a")})
	other := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a")})
	entry := func(url, more string) string { return fmt.Sprintf(`{"url":%q,"sharing":"caller"%s}`, url, more) }
	tokenURL := fmt.Sprintf(`,"oauth":{"clientId":"a","tokenUrl":%q}`, other.URL())

	api.want(201, "PUT", "/servers/keys", entry(other.URL(), ""))
	api.want(200, "PUT", "/servers/keys", entry(up.URL(), ""), "replaced")
	api.want(400, "PUT", "/credentials/keys/ci", `{"headers":{"host":"other.test"}}`, "Host")
	api.want(204, "PUT", "/credentials/keys/ci", `{"headers":{"X-Key":"her-own-key"}}`)
	for _, moved := range []string{
		entry(other.URL(), ""), entry(other.URL(), `,"disabled":true`), entry(up.URL()+"/other", ""),
		entry(up.URL(), `,"headers":{"host":"other.test"}`), entry(up.URL(), tokenURL),
	} {
		api.want(403, "PUT", "/servers/keys", moved, "remove the server first")
	}
	api.want(400, "POST", "/servers", `{"mcpServers":{"keys":{}}}`, "invalid entry")
	api.want(200, "PUT", "/servers/keys", entry(up.URL()+"?key=2", `,"headers":{"X-Team":"a"}`), "replaced")
	api.want(200, "POST", "/calls", `{"server":"keys","tool":"a"}`)
	api.want(204, "DELETE", "/servers/keys", "")
	api.want(201, "PUT", "/servers/keys", entry(other.URL(), ""))
	api.want(200, "POST", "/calls", `{"server":"keys","tool":"a"}`)
	if here, there := up.Last("tools/call").Header.Get("X-Key"), other.Last("tools/call").Header.Get("X-Key"); here != "her-own-key" || there != "" {
		t.Errorf("the key's server got %q, and the other %q", here, there)
	}

	api.want(201, "PUT", "/servers/login", entry(up.URL(), ""))
	s, key := openStore(t, box)
	stored, err := s.Records.Read(t.Context(), events.KeyOf("default", "login"))
	noError(t, err)
	noError(t, registry.Grant(s, key, stored.Record, "", up.URL()).Write(t.Context(), []byte(`{"v":1,"id":"a","serial":1,"accessToken":"b","refreshToken":"c"}`)))
	api.want(403, "PUT", "/servers/login", entry(up.URL(), tokenURL), "has a login")
	api.want(200, "PUT", "/servers/login", entry(up.URL()+"?a", tokenURL), "replaced")
	api.want(403, "PUT", "/servers/login", entry(up.URL(), tokenURL), "has a login")
	api.want(200, "PUT", "/servers/login", entry(other.URL(), ""), "replaced")
	api.want(200, "PUT", "/servers/login", entry(up.URL(), ""), "replaced")
}
