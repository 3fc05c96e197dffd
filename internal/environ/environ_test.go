package environ

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func parse(text string) map[string]string { return Parse(strings.Fields(text)) }

func TestAChildInheritsTheDesktopAndWhatIsNamedButNothingOfToolberths(t *testing.T) {
	parent := parse(`DISPLAY=:0 XDG_RUNTIME_DIR=/run http_proxy=p AWS_REGION=eu KUBECONFIG=/k NATS_URL=nats://u:p@h NATS_PASSWORD=eu
		TOOLBERTH_KEY=the-key-of-the-fleet COPY=the-key-of-the-fleet AUTH=tbt_0123456789ab_0123456789abcdef`)
	for globs, want := range map[string]string{
		"":                     "DISPLAY XDG_RUNTIME_DIR http_proxy",
		"AWS_*":                "AWS_REGION DISPLAY XDG_RUNTIME_DIR http_proxy",
		"* TOOLBERTH_KEY COPY": "AWS_REGION DISPLAY KUBECONFIG XDG_RUNTIME_DIR http_proxy",
	} {
		if got := strings.Join(slices.Sorted(maps.Keys(Inherit(parent, strings.Fields(globs)))), " "); got != want {
			t.Errorf("with %q: %s, want %s", globs, got, want)
		}
	}
}

func TestOnlySecretValuesAreSecret(t *testing.T) {
	variables := parse(`GITHUB_TOKEN=hunter22 APIKEY=abcdef AWS_SECRET_ACCESS_KEY=/bas/e64 DATABASE_URL=postgres://app:pa55word@db/shop
		GH=ghp_0123456789abcdefghij CONNECTION=Server=db;Password=letmein;Pool=yes
		AWS_PROFILE=staging GIT_AUTHOR_NAME=somebody KEYMAP=dvorak PWD=/home/me PASSWORD_STORE_DIR=store TOKENIZERS_PARALLELISM=false MAX_TOKENS=4096`)
	variables["GOOGLE_APPLICATION_CREDENTIALS"] = filepath.Join(t.TempDir(), "key.json")
	want := []string{"/bas/e64", "abcdef", "ghp_0123456789abcdefghij", "hunter22", "letmein", "pa55word"}
	if got := Secrets(variables); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoiseDoesNotTellClientsApart(t *testing.T) {
	bin, helpers := t.TempDir(), filepath.Join(t.TempDir(), "codex-arg0Xy")
	if err := os.Mkdir(helpers, 0o700); err != nil {
		t.Fatal(err)
	}
	path := func(folders ...string) map[string]string {
		return map[string]string{"PATH": strings.Join(folders, string(filepath.ListSeparator))}
	}
	for _, c := range []struct {
		a, b  map[string]string
		named string
		same  bool
	}{
		{parse("SHLVL=1 TERM_SESSION_ID=a OLDPWD=/a A=1"), parse("SHLVL=2 WINDOWID=9 A=1"), "*", true},
		{parse("KUBECONFIG=/a"), parse("KUBECONFIG=/b"), "*", false},
		{parse("CODEX_MCP_PARENT_PID=1 CODEX_SESSION_ID=a"), parse("AGENT=1 OPENCODE_PID=2 CLAUDE_CODE_HOST_SESSION_ID=b"), "*", true},
		{parse("KUBECONFIG=/a"), nil, "*", false},
		{parse("TMUX_PANE=1"), parse("TMUX_PANE=2"), "TMUX_PANE", false},
		{path(bin), path(helpers, bin, bin), "*", true},
		{path(bin), path(t.TempDir(), bin), "*", false},
	} {
		if globs := []string{c.named}; maps.Equal(WithoutNoise(c.a, globs), WithoutNoise(c.b, globs)) != c.same {
			t.Errorf("%v and %v with %s: the same should be %t", c.a, c.b, c.named, c.same)
		}
	}
}

func TestVariablesThatLookNeededAreNamed(t *testing.T) {
	parent := parse("KUBECONFIG=/k AWS_PROFILE=a GITHUB_TOKEN=t ACME_KEY=k EDITOR=vi NODE_ENV=dev HOME=/h TOOLBERTH_KEY=k")
	for _, c := range []struct{ line, inherit, stderr, want string }{
		{line: "docker run -i -e TOKEN --env=OTHER_ONE --env SET=1 -e OWN image", want: "OTHER_ONE TOKEN"},
		{line: "docker run -e TOKEN image", inherit: "*"},
		{line: "npx -y mcp-server-kubernetes", want: "KUBECONFIG"},
		{line: "npx -y mcp-server-kubernetes", inherit: "KUBE*"},
		{line: "uvx awslabs.core-mcp-server", want: "AWS_PROFILE"},
		{line: "npx @modelcontextprotocol/server-github", want: "GITHUB_TOKEN"},
		{line: "sh -c run,$ACME_KEY,$HOME,$UNSET", want: "ACME_KEY"},
		{line: "node /home/aws/index.js -e TOKEN"},
		{line: "server", stderr: "ERROR no ACME_KEY in HOME\nERR_MODULE_NOT_FOUND\nset the variable FOO_ID or TOOLBERTH_KEY\n", want: "ACME_KEY FOO_ID"},
	} {
		words := strings.Fields(c.line)
		e := events.Endpoint{Command: words[0], Args: words[1:], Env: parse("OWN=1"), InheritEnv: strings.Fields(c.inherit)}
		if got := strings.Join(Withheld("s", e, parent, c.stderr), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
