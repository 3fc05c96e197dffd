package login

import (
	"path/filepath"
	"slices"
	"strings"
)

const unit = "toolberth.service"

func systemd(configHome string) Manager {
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	return Manager{
		File: filepath.Join(configHome, "systemd", "user", unit),
		text: unitText, argument: unitArgument,
		load:    [][]string{systemctl("daemon-reload"), systemctl("enable", "--now", unit)},
		disable: [][]string{systemctl("disable", "--now", unit)},
		forget:  [][]string{systemctl("daemon-reload")},
		start:   systemctl("start", unit),
	}
}

var unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%")

func unitWord(word string) string { return `"` + unitEscapes.Replace(word) + `"` }

// unitArgument is unitWord for a command line, the one place where $ names a variable.
func unitArgument(word string) string { return strings.ReplaceAll(unitWord(word), "$", "$$") }

func unitText(s Service) string {
	command := slices.Clone(s.Command)
	// systemd refuses these in a program's path, or reads them differently there.
	if strings.ContainsAny(command[0], `"'\$`) {
		command = append([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, command...)
	}
	for i, word := range command {
		command[i] = unitArgument(word)
	}
	var env strings.Builder
	for _, variable := range s.Env {
		env.WriteString("Environment=" + unitWord(variable) + "\n")
	}
	// With KillMode=mixed the servers outlast the SIGTERM, and so can finish their calls.
	return `# Written by "toolberth service install".
[Unit]
Description=toolberth: the MCP servers of your coding agents

[Service]
ExecStart=` + strings.Join(command, " ") + `
` + env.String() + `Restart=on-failure
RestartSec=1
KillMode=mixed
TimeoutStopSec=30

[Install]
WantedBy=default.target
`
}
