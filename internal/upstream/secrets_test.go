package upstream

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolberth/toolberth/events"
)

func TestEverySourceOfSecretsIsStruck(t *testing.T) {
	t.Parallel()
	s := &secrets{endpoint: &events.Endpoint{
		URL:     "https://someone:pw%2F1@example.test/mcp/path-secret?key=q%201&v=2",
		Headers: map[string]string{"Authorization": "Bearer head-secret", "Cookie": "a=crumb1; b=crumb2"},
		Env:     map[string]string{"PIN_KEY": "4711", "DEBUG": "true", "DB": "postgres://u:db-pass@example.test/d", "PEM": "line-one\nline-two", "Q": `say "when"`},
		Args:    []string{"--verbose", "--token", "t0k", "--url=arg-secret", "positional", "--header", "X-Key: Bearer inner-secret"},
		Secrets: []string{"zq"},
	}}
	for secret := range strings.SplitSeq(`pw/1|pw%2F1|someone|path-secret|q 1|q%201|head-secret|crumb1|crumb2|4711|db-pass|line-two|say \"when\"|t0k|arg-secret|positional|inner-secret|zq`, "|") {
		equal(t, secret, s.quote("("+secret+")"), "("+struck+")")
	}
	const harmless = "--verbose is true at /mcp, v=2"
	equal(t, "harmless text", s.quote("\x1b[31m"+harmless+"\a\n"), harmless)
	long := s.quote(strings.Repeat("x", maxQuote-5) + "head-secret" + strings.Repeat("y", 1<<20))
	equal(t, "cut through a secret", long, strings.Repeat("x", maxQuote-5)+struck[:5]+"…")
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	t.Parallel()
	r := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		http.Error(w, fmt.Sprint("bad ", req.URL, " ", req.Header["X-Key"], req.Header["Authorization"]), http.StatusBadGateway)
	}))
	r.endpoint.URL += "/hush-path?k=hush-query"
	r.endpoint.Headers, r.opts.Auth = map[string]string{"X-Key": "hush-header"}, new(tokens)
	_, err := r.tryDial()
	contains(t, wantCause(t, err, events.CauseHTTP).Message, "bad /mcp/[secret]?k=[secret] [[secret]] [Bearer [secret]]")
}

func TestTailShowsNoPartOfASecretHoweverItIsSplitOrCut(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		const secret = "ABCDEFGHIJKLMNOP"
		var m Memory
		o := m.newOutput(&secrets{endpoint: &events.Endpoint{Secrets: []string{secret}}})
		pad := strings.Repeat(".", rapid.SampledFrom([]int{0, tailBytes - 20, tailBytes - 5, 3 * tailBytes}).Draw(t, "padding"))
		for _, part := range []string{pad, secret, pad, secret + secret} {
			for part != "" {
				n := rapid.IntRange(max(1, len(part)/2), len(part)).Draw(t, "write")
				fmt.Fprint(&o.stderr, part[:n])
				fmt.Fprint(&o.noise, "noise")
				part = part[n:]
				shown := m.Stderr()
				if len(shown) > tailBytes || strings.ContainsAny(shown, secret[minSecret:]) {
					t.Fatalf("shown: %d bytes, %q", len(shown), strings.ReplaceAll(shown, ".", ""))
				}
			}
		}
	})
}
