package forward

import (
	"maps"
	"net/http"
	"strings"
	"testing"
)

func TestCredentialsGlobsAndTheProtocolsHeadersCannotBeNamed(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"authorization", "Proxy_Authorization", "COOKIE", "*", "X-*", "Auth?rization", "", "X Y", "X:", "${NAME}",
		"Mcp-Session-Id", "Mcp_Param_Region", "Host", "Content-Length", "Transfer-Encoding", "Connection", "Accept", "Last-Event-ID",
	} {
		if CheckName(name) == nil {
			t.Errorf("%q can be named", name)
		}
	}
	for _, name := range []string{"X-Request-Id", "traceparent", "Accept-Language", "X-Upstream-Authorization", "Idempotency-Key"} {
		if err := CheckName(name); err != nil {
			t.Errorf("%q %v", name, err)
		}
	}
}

func TestOnlyListedValuesWithNoSecretArePicked(t *testing.T) {
	t.Parallel()
	const jwt, cookie, session = "eyJhbGciOiJSUzI1NiJ9.e30.c2ln", "a-cookie-of-the-dashboard", "a-session-of-the-gateway"
	h := http.Header{
		"Authorization": {"Bearer " + jwt}, "Cookie": {"theme=a; login=" + cookie}, "Mcp-Session-Id": {session}, "Connection": {"close, x-hop"},
		"X-Plain": {"a", "é $(b)"}, "X-Unlisted": {"c"}, "X-Hop": {"d"}, "X-Jwt": {"token=" + jwt}, "X-Cookie": {cookie}, "X-Session": {"e", session},
		"X-Other-Token": {"Bearer tbt_" + strings.Repeat("0", 40)}, "X-Other-Session": {"s1." + strings.Repeat("A", 60)},
	}
	got, err := Pick(strings.Fields("Authorization Cookie X-Plain X-Absent X-Hop X-Jwt X-Cookie X-Session X-Other-Token X-Other-Session"), h)
	if err != nil || !maps.Equal(got, map[string]string{"X-Plain": "a, é $(b)"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestValuesThatAreTooLongOrNotTextAreRefusedUnquoted(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"private\r\nX-Admin: 1", "private\xff", strings.Repeat("private", maxBytes)} {
		_, err := Allowed([]string{"X-A"}, map[string]string{"X-A": value})
		if err == nil || !strings.Contains(err.Error(), "X-A") || strings.Contains(err.Error(), "private") {
			t.Errorf("%.20q: %v", value, err)
		}
	}
}
