package setup

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/netaddr"
)

// endpoint is the part of an entry that says what to run or dial. Entries whose
// endpoints are equal are one server.
type endpoint struct {
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	EnvFile string            `json:"envFile,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	// Type is "sse" or "": a bare URL tries streamable HTTP first.
	Type    string            `json:"type,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

func (ep endpoint) words() []string { return append([]string{ep.Command}, ep.Args...) }

// rawEntry is a client's entry being read. It keeps the first fault.
type rawEntry struct {
	keys map[string]any
	// taken has the keys that go to toolberth. All others stay with the client.
	taken []string
	err   error
}

func (r *rawEntry) take(key string) any {
	value, ok := r.keys[key]
	if ok && !slices.Contains(r.taken, key) {
		r.taken = append(r.taken, key)
	}
	return value
}

func (r *rawEntry) fail(key, kind string) {
	if r.err == nil {
		r.err = fmt.Errorf("its %q is not %s", key, kind)
	}
}

func (r *rawEntry) text(key string, value any) string {
	text, ok := value.(string)
	if !ok {
		r.fail(key, "all text in quotes")
	}
	return text
}

// optional is text for a value that may be absent.
func (r *rawEntry) optional(key string, value any) string {
	if value == nil {
		return ""
	}
	return r.text(key, value)
}

func (r *rawEntry) takeText(key string) string { return r.optional(key, r.take(key)) }

func (r *rawEntry) list(key string, value any) (texts []string) {
	items, ok := value.([]any)
	if !ok && value != nil {
		r.fail(key, "a list")
	}
	for _, item := range items {
		texts = append(texts, r.text(key, item))
	}
	return texts
}

func (r *rawEntry) table(key string, value any) map[string]string {
	object, ok := value.(map[string]any)
	if !ok && value != nil {
		r.fail(key, "an object")
	}
	table := map[string]string{}
	for name, item := range object {
		table[name] = r.text(key, item)
	}
	return table
}

// readEndpoint returns an entry's endpoint as the client has it, placeholders and all.
func (c *client) readEndpoint(r *rawEntry) (ep endpoint, err error) {
	typ := r.optional("type", r.keys["type"]) + r.optional("transportType", r.keys["transportType"])
	hasURL := slices.ContainsFunc(c.urls, func(key string) bool { return r.keys[key] != nil })
	switch {
	case hasURL && r.keys[c.command] != nil:
		return ep, errors.New("it has both a command and a URL")
	case hasURL && (c.name == claudeDesktop || c.name == claudeCode && typ == ""):
		return ep, fmt.Errorf("%s does not load a URL that is written this way", c.name)
	case hasURL && !remoteType.MatchString(typ), !hasURL && !localType.MatchString(typ):
		return ep, errors.New("toolberth cannot run a server of its type")
	case hasURL:
		for _, key := range slices.Backward(c.urls) {
			if text := r.takeText(key); text != "" {
				ep.URL = text
			}
		}
		if ep.Headers = r.table(c.headers, r.take(c.headers)); typ == "sse" {
			ep.Type = typ
		}
	default:
		ep = c.readProcess(r)
	}
	if r.err == nil && ep.Command == "" && ep.URL == "" {
		return ep, errors.New("it has no command or URL of its own")
	}
	return ep, r.err
}

var (
	localType  = lazyregexp.New(`^(stdio|local)*$`)
	remoteType = lazyregexp.New(`(?i)^(remote|sse|http|streamable[-_]?http)*$`)
)

func (c *client) readProcess(r *rawEntry) (ep endpoint) {
	command := r.take(c.command)
	switch nested, isNested := command.(map[string]any); {
	case c.commandIsList:
		if words := r.list(c.command, command); len(words) > 0 {
			ep.Command, ep.Args = words[0], words[1:]
		}
		ep.Env = r.table(c.env, r.take(c.env))
	case isNested: // as in Zed's older files
		ep.Command, ep.Args, ep.Env = r.text("path", nested["path"]), r.list("args", nested["args"]), r.table("env", nested["env"])
	default:
		ep.Command, ep.Args, ep.Env = r.optional(c.command, command), r.list("args", r.take("args")), r.table(c.env, r.take(c.env))
	}
	if !c.ignoresCwd {
		ep.Cwd = r.takeText("cwd")
	}
	if c.editor {
		ep.EnvFile = r.takeText("envFile")
	}
	return ep
}

// isToolberth reports whether an endpoint is `toolberth stdio`, or looks like toolberth's own listener.
func (ep endpoint) isToolberth(program string) bool {
	words := strings.Fields(strings.Join(ep.words(), " "))
	runsIt := ep.Command == program || slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(filepath.Base(word), "toolberth") })
	return runsIt && slices.Contains(words, "stdio") ||
		slices.ContainsFunc(slices.Concat(words, []string{ep.URL}, slices.Collect(maps.Values(ep.Headers))), ownListener.MatchString)
}

// ownListener matches the default address, and the start of a token that toolberth made.
var ownListener = lazyregexp.New(`//(localhost|127\.0\.0\.1):8722/mcp|\btbt_\w+_`)

// isLoopback reports whether a URL is one of this machine.
func (ep endpoint) isLoopback() bool {
	u, err := url.Parse(ep.URL)
	return err == nil && netaddr.MayBeLoopback(u.Hostname())
}
