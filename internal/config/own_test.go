package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestOwnKeysFillTheSpec(t *testing.T) {
	t.Parallel()
	s := one(`{"url": "https://h.test", "includeTools": ["b", "a*"], "excludeTools": ["ab"], "renameTools": {"b": "c"},
		"describeTools": {"b": "Costs ${price}"}, "staleFor": 0, "placement": {"zone": 1}, "exclusive": true, "sharing": "Caller",
		"drift": "hold", "interactive": true, "roots": ["my data", "~", "C:\\w", "file:///r"], "protocolVersion": "2025-06-18",
		"retryTools": ["a*"], "auditPayloads": true, "maxRequestBytes": "1.5 KiB", "queue": "3", "poll_interval": "1h 30m",
		"oauth": {"clientId": "id", "clientSecret": "${S}", "scopes": ["w", "r"], "tokenUrl": "https://h.test/t", "callbackPort": 81, "grant": "client_credentials"}}`,
		"S", "sesame")
	equal(t, "spec", s.Spec, events.Spec{
		Name: "s",
		Endpoint: events.Endpoint{
			URL: "https://h.test", Protocol: "2025-06-18", Interactive: true, Secrets: []string{"sesame"},
			Roots: []string{"file:///conf/my%20data", "file:///home/u", "file:///C:/w", "file:///r"},
			OAuth: &events.OAuth{ClientCredentials: true, ClientID: "id", ClientSecret: "sesame", Scopes: []string{"r", "w"}, TokenURL: "https://h.test/t", CallbackPort: 81},
		},
		View: events.View{
			Include: []string{"a*", "b"}, Exclude: []string{"ab"}, Rename: map[string]string{"b": "c"},
			Describe: map[string]string{"b": "Costs ${price}"}, StaleFor: new(events.Duration),
		},
		Limits:    events.Limits{MaxRequestBytes: 1536, Queue: 3, Poll: 5400 * second},
		Placement: map[string]string{"zone": "1"}, Exclusive: true, Sharing: events.PerCaller, Hold: true, RetryTools: []string{"a*"}, AuditPayloads: true,
	})
	equal(t, "notes", s.Notes, nil)
}

func TestNonsenseInOwnKeysIsRefused(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		`"callTimeout": -1`:                        "not negative",
		`"callTimeout": "NaN"`:                     "must be a duration",
		`"callTimeout": 1e30`:                      "at most a year",
		`"callTimeout": 0`:                         "above zero",
		`"maxResultBytes": "8M"`:                   "must be a size",
		`"maxResultBytes": "2GiB"`:                 "must be a size",
		`"concurrency": 1.5`:                       "whole number",
		`"backoffMin": "1m"`:                       "above backoffMax (30s)",
		`"renameTools": {"a": "c", "b": "c"}`:      "two tools",
		`"protocolVersion": "latest"`:              "MCP version",
		`"tls": {"ca": "-----BEGIN X"}`:            "not its text",
		`"oauth": {"grant": "client_credentials"}`: `needs "clientId"`,
	} {
		contains(t, keys, one(`{"url": "https://h.test", `+keys+`}`).Spec.Invalid, want)
	}
}

func TestTimeoutsSayWhichUnitWasTaken(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		keys string
		want events.Duration
		note string
	}{
		{`"timeout": 999`, 999 * second, "read as seconds: 16m39s"},
		{`"timeout": "1000"`, second, "read as milliseconds: 1s"},
		{`"timeout": 3600, "autoApprove": []`, 3600 * second, "read as seconds"},
		{`"timeout": 500, "trust": true`, second / 2, "read as milliseconds"},
		{`"timeout": 60, "trust": true, "autoApprove": []`, 60 * second, "read as seconds"},
		{`"callTimeout": 2000`, 2000 * second, "read as seconds"},
		{`"timeout": 0`, 0, "the default applies"},
	} {
		s := valid(t, one(`{"command": "x", `+c.keys+`}`))
		equal(t, c.keys, s.Spec.Limits.Call, c.want)
		noted(t, s.Notes, c.note)
	}
}

func TestParallelCallsSetConcurrency(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]int{"true": 16, "false": 1, `true, "concurrency": 3`: 3} {
		equal(t, value, one(`{"command": "x", "supports_parallel_tool_calls": `+value+`}`).Spec.Limits.Concurrency, want)
	}
}

func TestClientsOAuthSpellingsAreRead(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]*events.OAuth{
		`"auth": {"CLIENT_ID": "i", "scopes": ["a"]}`:                          {ClientID: "i", Scopes: []string{"a"}},
		`"oauth": {"scope": "b a", "redirect_uri": "http://localhost:7777/c"}`: {Scopes: []string{"a", "b"}, CallbackPort: 7777},
		`"scopes": ["a"]`: {Scopes: []string{"a"}},
		`"oauth": true`:   {},
		`"oauth": false`:  nil,
		`"oauth": {"enabled": false, "clientId": "i"}`: nil,
	} {
		equal(t, keys, valid(t, one(`{"url": "https://h.test", `+keys+`}`)).Spec.Endpoint.OAuth, want)
	}
}

func keyPair(t *testing.T) (cert, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	certDER, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestCertificatesAreReadAndChecked(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cert, key := keyPair(t)
	_, otherKey := keyPair(t)
	for name, content := range map[string]string{"cert": cert, "key": key, "other": otherKey} {
		write(t, dir, name, content)
	}
	read := func(tls string) events.Spec {
		return Entry("s", []byte(`{"url": "https://h.test", "tls": {`+tls+`}}`), dir, testOptions()).Spec
	}
	equal(t, "TLS", read(`"ca": "cert", "cert": "cert", "key": "key"`).Endpoint.TLS, &events.TLS{CA: cert, Cert: cert, Key: key})
	contains(t, "key as CA", read(`"ca": "key"`).Invalid, "no PEM certificate")
	contains(t, "no key", read(`"cert": "cert"`).Invalid, "together")
	contains(t, "wrong key", read(`"cert": "cert", "key": "other"`).Invalid, "its own unencrypted key")
}
