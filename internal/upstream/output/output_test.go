package output

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/redact"
)

const struck = "[secret]"

// printed returns what an admin reads of a child's line, and what its record keeps.
func printed(e events.Endpoint, line string) (admin, record string) {
	var h History
	o := h.Begin(redact.New(&e))
	fmt.Fprintln(&o.stderr, line)
	return strings.TrimSpace(h.String()), o.LastLines()
}

func TestOrdinaryValuesAreNotStruckFromAChildsOutput(t *testing.T) {
	t.Parallel()
	e := events.Endpoint{
		Args: []string{
			"-y", "@upstash/context7-mcp@4.1.1", "mcp-remote", "https://mcp.example.test/oauth2/server/sse?transport=stream", "server",
			"/tmp/tmp.Xk3jF9aQ2z/server/index.js", "dist/Main2.js", `C:\Users\Ann Lee\tokens\a.js`, "--root=/srv/My Files", "--auth", "oauth",
			"--token-file", "/run/secrets/github", "--auth-url", "https://login.example.test/authorize", "ghcr.io/github/github-mcp-server",
			"--client-id", "Iv1.8a61f9b3a7aba766", "filesystem", "python3.12",
		},
		Env:     map[string]string{"DATA": "/home/ann/data", "BASE_URL": "https://api.example.test/graphql", "NODE_ENV": "production", "OAUTH_CLIENT_ID": "93kd0s1Xq"},
		Secrets: []string{"93kd0s1Xq"},
	}
	for _, line := range append([]string{
		"Error: Cannot find module '/tmp/tmp.Xk3jF9aQ2z/server/index.js'",
		"https://login.example.test/authorize?client_id=93kd0s1Xq&resource=https%3A%2F%2Fmcp.example.test%2Foauth2%2Fserver%2Fsse",
		"/home/ann/data https://api.example.test/graphql in production",
	}, e.Args...) {
		admin, _ := printed(e, line)
		equal(t, "for an admin", admin, line)
	}
	const missing = "Error: Cannot find module '/tmp/tmp.Xk3jF9aQ2z/server/index.js' of @upstash/context7-mcp@4.1.1"
	_, record := printed(e, missing)
	equal(t, "in the record", record, missing)
}

func TestAStackTraceDoesNotHideItsCause(t *testing.T) {
	t.Parallel()
	const cause = "Error: Cannot find module '/srv/index.js'\n"
	trace := cause + strings.Repeat("    at Module._load (node:internal/modules/cjs/loader:1216:25)\n", 20) + "Node.js v22"
	admin, record := printed(events.Endpoint{}, trace)
	equal(t, "for an admin", admin, trace)
	equal(t, "in the record", record, cause+"Node.js v22")
}

func TestCredentialsAmongArgumentsAreStruckForAdminsToo(t *testing.T) {
	t.Parallel()
	for secret, args := range map[string][]string{
		"swordfish":                            {"--password", "swordfish"},
		"opensesame":                           {"--api-key=opensesame"},
		"hunter2":                              {"hunter2"},
		"-phunter2":                            {"-phunter2"},
		"sk-live-abcdef":                       {"sk-live-abcdef"},
		"my-secret-value":                      {"my-secret-value"},
		"Zq81xXv02LmPa7":                       {"https://example.test/mcp/Zq81xXv02LmPa7/sse"},
		"0a1b2c3d-0000-4111-8222-333344445555": {"https://example.test/s?u=0a1b2c3d-0000-4111-8222-333344445555"},
		"lowercase":                            {"https://example.test/?access_token=lowercase"},
		"p#ss/word":                            {"postgres://ann:p#ss/word@example.test/db"},
		"inheader":                             {"--header", "X-Team: inheader"},
		"indocker":                             {"run", "-e", "ANYTHING=indocker", "image"},
		"injson":                               {"--config", `{"apiKey":"injson","n":1}`},
		"inshell":                              {"-c", "/usr/bin/run --token inshell"},
		"instring":                             {"Server=db;User Id=ann;Password=instring;"},
		"aftername":                            {"-u", "ann:aftername"},
		"/K7MDENG/bPxRfiCYEXAMPLE+KEY":         {"/K7MDENG/bPxRfiCYEXAMPLE+KEY"},
		"/abc/looks/like/one":                  {"--secret", "/abc/looks/like/one"},
	} {
		e := events.Endpoint{Command: "run", Args: args}
		admin, _ := printed(e, "("+secret+")")
		equal(t, secret, admin, "("+struck+")")
		if shown := redact.Show(&e); strings.Contains(shown, secret) || !strings.Contains(shown, struck) {
			t.Errorf("the command is shown as %s", shown)
		}
	}
}

func TestALoginLinkIsFoundWholeAndKeptOutOfErrors(t *testing.T) {
	t.Parallel()
	const whole = "https://id.example.test/o/start?state=Zq81&redirect_uri=http%3A%2F%2Flocalhost%3A3334"
	const text = "Using https://registry.example.test/a/very/long/address/of/something/else/that/is/longer/than/the/link\n\n\nPlease sign in at:\n\n" + whole + "."
	for _, end := range []string{"\nAuth callback at http://127.0.0.1:3334\n", " Then press enter: "} {
		var h History
		o := h.Begin(redact.New(&events.Endpoint{}))
		all, _ := io.ReadAll(o.Stdout(strings.NewReader(text + end)))
		_, _ = o.noise.Write(all[:strings.LastIndex(string(all), "\n")+1])
		equal(t, "link", h.LoginLink(), whole)
		if last := o.LastLines(); !strings.Contains(last, "https://id.example.test/….") {
			t.Errorf("the link is not cut down in %q", last)
		}
	}
}

func TestTailShowsNoPartOfASecretHoweverItIsSplitOrCut(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		const secret = "ABCDEFGHIJKLMNOP"
		var h History
		o := h.Begin(redact.New(&events.Endpoint{Secrets: []string{secret}}))
		pad := strings.Repeat(".", rapid.SampledFrom([]int{0, tailBytes - 20, tailBytes - 5, 3 * tailBytes}).Draw(t, "padding"))
		for _, part := range []string{pad, secret, pad, secret + secret} {
			for part != "" {
				n := rapid.IntRange(max(1, len(part)/2), len(part)).Draw(t, "write")
				fmt.Fprint(&o.stderr, part[:n])
				fmt.Fprint(&o.noise, "noise")
				part = part[n:]
				shown := h.String()
				if len(shown) > tailBytes || strings.ContainsAny(shown, secret[3:]) {
					t.Fatalf("shown: %d bytes, %q", len(shown), strings.ReplaceAll(shown, ".", ""))
				}
			}
		}
	})
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
