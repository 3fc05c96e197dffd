package login

import (
	"fmt"
	"html"
	"path/filepath"
	"strings"
)

const label = "io.github.toolberth"

func launchd(home string, uid int) Manager {
	file := filepath.Join(home, "Library", "LaunchAgents", label+".plist")
	domain := fmt.Sprintf("gui/%d", uid)
	bootout := [][]string{{"launchctl", "bootout", domain + "/" + label}}
	return Manager{
		File: file, text: plistText, argument: plistString,
		unload:  bootout,
		load:    [][]string{{"launchctl", "enable", domain + "/" + label}, {"launchctl", "bootstrap", domain, file}},
		disable: bootout,
		start:   []string{"launchctl", "kickstart", domain + "/" + label},
	}
}

func plistString(text string) string { return "<string>" + html.EscapeString(text) + "</string>" }

func plistText(s Service) string {
	var command, env strings.Builder
	for _, word := range s.Command {
		command.WriteString("\t\t" + plistString(word) + "\n")
	}
	for _, variable := range s.Env {
		name, value, _ := strings.Cut(variable, "=")
		env.WriteString("\t\t<key>" + html.EscapeString(name) + "</key>" + plistString(value) + "\n")
	}
	// An agent that is not Interactive has its processor and disk throttled, and its servers with it.
	return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- Written by "toolberth service install". -->
<plist version="1.0">
<dict>
	<key>Label</key>` + plistString(label) + `
	<key>ProgramArguments</key>
	<array>
` + command.String() + `	</array>
	<key>EnvironmentVariables</key>
	<dict>
` + env.String() + `	</dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ProcessType</key><string>Interactive</string>
	<key>ExitTimeOut</key><integer>30</integer>
</dict>
</plist>
`
}
