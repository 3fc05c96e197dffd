package integration_test

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestWrongUsageExitsWith2BeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	const ports = " --listen 127.0.0.1:0 --nats-listen 127.0.0.1:0"
	for line, want := range map[string]string{
		"stauts":                               "Did you mean this? status",
		"ls":                                   "Did you mean this? status",
		"help stauts":                          "Did you mean this? status",
		"serve mcp.json" + ports:               "`toolberth serve --config FILE`",
		"serve --nats-listen 4722":             "a host and a port",
		"add a npx -y server":                  "goes after --",
		"completion nushell":                   "unknown command",
		"status --jsno":                        "unknown flag",
		"status a b":                           "too many arguments",
		"status --log-level loud":              "--log-level",
		"status --namespace a.b":               "--namespace",
		"status --tenant=":                     "--tenant",
		"call a":                               "TOOL is missing",
		"call a b {":                           "JSON object",
		"call a b [1]":                         "JSON object",
		"call a b --json --raw":                "none of the others",
		"refresh":                              "a server's name or --all",
		"refresh a --all":                      "a server's name or --all",
		"refresh --all --parallel 0":           "--parallel",
		"diff a latest":                        "not a revision",
		"approve a --digest=":                  "--digest is empty",
		"tools --kind toys":                    "--kind",
		"tools --catalog":                      "needs a server's name",
		"add a":                                "URL, or its command",
		"add a http://127.0.0.1/ extra":        "takes no arguments",
		"add a --env NOVALUE cmd":              "NAME=VALUE",
		"add a --entry [] cmd":                 "JSON object",
		"check f --dialect klingon":            "the dialects are",
		"worker --label gpu":                   "KEY=VALUE",
		"worker --allow-network 10.0.0.1":      "CIDR",
		"worker --max-dials -1":                "negative",
		"worker --replicas 0":                  "--replicas",
		"gateway --listen 8722":                "a host and a port",
		"serve --tls-cert c.pem" + ports:       "tls-key",
		"serve --sync never" + ports:           "--sync",
		"serve --replicas 3" + ports:           "needs a NATS cluster",
		"gateway --no-auth --listen 0.0.0.0:0": "not a loopback address",
		"gateway --no-auth --listen :0":        "not a loopback address",
	} {
		if r := box.Expect(2, harness.Args(line), want, "--help"); r.Stdout != "" {
			t.Errorf("%s wrote to standard output: %s", line, r.Stdout)
		}
	}
	if _, err := os.Stat(box.Data); err == nil {
		t.Error("a wrong command line made the data folder")
	}
}

func TestCommandsSayWhenNoServeIsRunning(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	for _, line := range []string{"status", "env", "refresh --all"} {
		box.Expect(1, harness.Args(line), "toolberth serve is not running in "+box.Data, "--nats URL")
	}
}

func TestEveryCommandHasAnExampleAndIsInTheManual(t *testing.T) {
	t.Parallel()
	box := harness.New(t).With("NATS_PASSWORD=hunter2-hunter2")
	manual, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "cli.md"))
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`(?m)^[a-z]+\t`).FindAllString(box.Must("__complete", ""), -1)
	if len(commands) < 20 {
		t.Fatalf("found only the commands %q", commands)
	}
	for _, command := range commands {
		if command = strings.TrimSpace(command); command == "help" || command == "completion" {
			continue
		}
		help := box.Must(command, "--help")
		harness.Lacks(t, help, "hunter2")
		if !strings.Contains(help, "Available Commands:") {
			harness.Contains(t, help, "Examples:")
		}
		names := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`).FindAllStringSubmatch(help, -1)
		for _, name := range append(names, []string{"", "`" + command}) {
			if !regexp.MustCompile(name[1] + `[^a-z-]`).Match(manual) {
				t.Errorf("docs/cli.md lacks %s of toolberth %s", name[1], command)
			}
		}
	}
}

func TestVersionTellsOfTheBuild(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	info, err := buildinfo.ReadFile(harness.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	var got struct{ Version, Go string }
	if box.JSON(&got, "version"); got.Version != info.Main.Version || got.Go != info.GoVersion {
		t.Errorf("version says %+v, and the binary %s, %s", got, info.Main.Version, info.GoVersion)
	}
	harness.Contains(t, box.Must("version"), "toolberth "+got.Version)
	harness.Contains(t, box.Must("completion", "bash"), "__start_toolberth")
}
