package catalog

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
)

// What models' providers take, as their errors have been reported to say.
const (
	mostTools   = 128
	longestName = 64
	longestKey  = 64
	// clientPrefix is what Claude Code and Codex put before the names of a server called toolberth.
	clientPrefix = "mcp__toolberth__"
)

// Warning is something that a model's provider refuses, and with it the whole request.
type Warning struct {
	Provider string `json:"provider"`
	// Rule is one of tool-count, top-level-combinator, property-key, leading-digit and name-length.
	Rule    string `json:"rule"`
	Server  string `json:"server,omitempty"`
	Tool    string `json:"tool,omitempty" jsonschema:"The server's own name for it"`
	Toolset string `json:"toolset,omitempty"`
	Message string `json:"message"`
}

// tooMany completes the warning about a list of tools, if it needs one.
func tooMany(w Warning, what string, tools int) []Warning {
	if tools <= mostTools {
		return nil
	}
	w.Provider, w.Rule = "OpenAI", "tool-count"
	w.Message = fmt.Sprintf("OpenAI refuses more than %d tools, and %s has %d; choose fewer with a tool set, or use search mode", mostTools, what, tools)
	return []Warning{w}
}

// refusalsOf returns the warnings about one tool of the merged list.
func refusalsOf(server string, tool item) (warnings []Warning) {
	warn := func(provider, rule, format string, args ...any) {
		warnings = append(warnings, Warning{
			Provider: provider, Rule: rule, Server: server, Tool: tool.own,
			Message: fmt.Sprintf("%s refuses tool %.200q of server %q: ", provider, tool.own, server) + fmt.Sprintf(format, args...),
		})
	}
	schema := gjson.Get(tool.json, "inputSchema")
	for _, keyword := range [...]string{"oneOf", "anyOf", "allOf"} {
		if schema.Get(keyword).Exists() {
			warn("Anthropic", "top-level-combinator", "its inputSchema has %s at the top level", keyword)
		}
	}
	for key := range schema.Get("properties").ForEach {
		if key.Str == "" || len(key.Str) > longestKey || strings.ContainsFunc(key.Str, func(r rune) bool { return r != '.' && unportable(r) }) {
			warn("Anthropic", "property-key", "its property %.100q is not 1 to %d of A-Z a-z 0-9 _ . -", key.Str, longestKey)
			break
		}
	}

	// A merged name mends what only the server's own endpoint still shows.
	ownEndpoint := "/mcp/" + url.PathEscape(server)
	switch {
	case startsWithDigit(tool.name):
		warn("Gemini", "leading-digit", "its name %q starts with a digit; rename the server", tool.name)
	case startsWithDigit(tool.own):
		warn("Gemini", "leading-digit", "on %s, though not on /mcp, its name starts with a digit", ownEndpoint)
	}
	switch {
	case len(clientPrefix+tool.name) > longestName:
		warn("OpenAI", "name-length", "with a client's prefix, as in %q, its name has over %d characters; lower --name-length", clientPrefix+tool.name, longestName)
	case len(tool.own) > longestName:
		warn("OpenAI", "name-length", "on %s, though not on /mcp, its name has over %d characters", ownEndpoint, longestName)
	}
	return warnings
}

func startsWithDigit(name string) bool { return name != "" && '0' <= name[0] && name[0] <= '9' }
