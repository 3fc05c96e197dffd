package oauth

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

// No address here is dialled.
func TestWhereAServersSettingsMayLead(t *testing.T) {
	t.Parallel()
	const remote, private, local = "https://mcp.example", "https://10.0.0.1", "http://app.localhost:1"
	for _, test := range []struct{ server, targets, refusal string }{
		{remote, "https://id.example https://203.0.113.1 https://[2001:db8::1]", ""},
		{remote, "https://localhost https://LOCALHOST. https://a.localhost https://127.0.0.2 https://0.0.0.0 https://[::ffff:127.0.0.1]", "on this machine"},
		{remote, "https://10.0.0.1 https://100.64.0.1 https://[fd00::1] https://[fe80::1%25eth0] https://198.18.0.1 https://[64:ff9b::10.0.0.1]", "not a public address"},
		{remote, "http://id.example", "not HTTPS"},
		{private, "https://10.0.0.1:8443", ""},
		{private, "https://10.0.0.2", "not a public address"},
		{local, "http://localhost:2 http://127.0.0.1:2 http://[::1]:2 https://id.example", ""},
		{local, "http://0.0.0.0:2 https://10.0.0.1", "not a public address"},
	} {
		w, err := newWeb(events.Endpoint{URL: test.server}, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		for target := range strings.FieldsSeq(test.targets) {
			u, err := url.Parse(target)
			if err != nil {
				t.Fatal(err)
			}
			if err := w.allow(u); (err == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
				t.Errorf("from %s to %s: got %v, want %q", test.server, target, err, test.refusal)
			}
		}
	}
}

func TestAQuoteHasNoSecretThatWasSent(t *testing.T) {
	t.Parallel()
	w, err := newWeb(events.Endpoint{URL: "https://mcp.example/billing", Secrets: []string{"zq"}, OAuth: &events.OAuth{ClientSecret: "a b/c"}}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := w.quote("zq, a b/c, a+b%2Fc and code-1 at /billing\r", "code-1", "")
	if want := `"[secret], [secret], [secret] and [secret] at /billing\r"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
