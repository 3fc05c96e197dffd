package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// Shown is an entry as understood, in a form that is safe to print. A value that
// came from a variable appears as "${NAME}". Any other appears as "***" unless
// it is plainly no secret, such as a flag, a package or a path that exists.
type Shown struct {
	Name     string `json:"name"`
	Disabled bool   `json:"disabled,omitempty"`
	Invalid  string `json:"invalid,omitempty"`
	// Transport is "stdio", "http", "sse", or "auto" for a bare URL.
	Transport string   `json:"transport,omitempty"`
	Command   string   `json:"command,omitempty"`
	Args      []string `json:"args,omitempty"`
	Dir       string   `json:"dir,omitempty"`
	URL       string   `json:"url,omitempty"`
	// Env and Headers have only the names, sorted.
	Env     []string `json:"env,omitempty"`
	Headers []string `json:"headers,omitempty"`
	// Settings has each of toolberth's own keys that is in force, as text,
	// whichever client's key it was read from.
	Settings map[string]string `json:"settings,omitempty"`
}

// Target returns the URL, or the command with its arguments, on one line.
func (s Shown) Target() string {
	if s.Command == "" {
		return s.URL
	}
	words := append([]string{s.Command}, s.Args...)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\r\n") {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

var (
	// A short flag may have its value attached, as in -phunter2.
	plainFlag = lazyregexp.New(`^(--|-[A-Za-z]{1,2}|--[a-z][a-zA-Z.-]{0,40})$`)
	plainWord = lazyregexp.New(`^(run|exec|serve|start|stdio|sse|http|tool|x|dlx|/c|true|false|npx|uvx|node|` +
		`@[a-z0-9-]+/[a-z0-9.-]+(@[\w.^~-]+)?|([a-z.-]+[/_-])*mcp([/_.-][a-z-]+)*([@:](latest|[\d.]+))?|[a-z_./-]+\.(js|mjs|ts|py|jar|sh))$`)
	plainSegment = lazyregexp.New(`^(|mcp|sse|api|http|stream|messages?|v\d{1,2})$`)
	plainName    = lazyregexp.New(`^[A-Za-z_][A-Za-z_.-]{0,40}$`)
	urlParts     = lazyregexp.New(`(?s)^([A-Za-z][\w+.-]*://)(.*@)?([^/?#]*)([^?#]*)(\?[^#]*)?(#.*)?$`)
	plainHost    = lazyregexp.New(`^([\w.${}*-]+|\[[\da-fA-F:.]+\])(:(\d{1,5}|\$\{\w+\}))?$`)
)

// mask hides the values of one entry.
type mask struct {
	origins map[string]string
	known   *strings.Replacer
	dir     string
}

func (e *entry) show() Shown {
	secrets := e.secrets()
	// The longest goes first, in case one secret is part of another.
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		// A very short one is hidden only where it is a whole value.
		if len(secret) > 3 {
			pairs = append(pairs, secret, e.origins[secret])
		}
	}
	ep := &e.spec.Endpoint
	m := mask{e.origins, strings.NewReplacer(pairs...), ep.Dir}
	s := Shown{
		Name: e.spec.Name, Disabled: e.spec.Disabled, Invalid: e.spec.Invalid,
		Command: m.command(ep.Command), Args: m.args(ep.Args), Dir: m.known.Replace(ep.Dir), URL: m.url(ep.URL),
		Env: slices.Sorted(maps.Keys(ep.Env)), Headers: slices.Sorted(maps.Keys(ep.Headers)),
		Settings: m.settings(&e.spec),
	}
	if ep.Command != "" || ep.URL != "" {
		s.Transport = cmp.Or(string(ep.Transport), "auto")
	}
	return s
}

func (m mask) exists(path string) bool { return exists(resolve(m.dir, path)) }

// command allows for a command line that was taken for a path with spaces.
func (m mask) command(command string) string {
	shown := m.known.Replace(command)
	if first, _, ok := strings.Cut(shown, " "); ok && !m.exists(command) && !windowsExe.MatchString(command) {
		return first + " " + hidden
	}
	if name, _, ok := strings.Cut(shown, "="); ok {
		return name + "=" + hidden
	}
	return shown
}

func (m mask) args(args []string) []string {
	var shown []string
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if _, known := m.origins[arg]; ok && !known && value != "" && value != "=" && (plainFlag.MatchString(name) || looksLikeName(name)) {
			shown = append(shown, m.known.Replace(name)+"="+m.value(value))
		} else {
			shown = append(shown, m.value(arg))
		}
	}
	return shown
}

func (m mask) value(value string) string {
	if origin, ok := m.origins[value]; ok {
		return origin
	}
	switch {
	case urlParts.MatchString(value):
		return m.url(value)
	case value == "" || plainFlag.MatchString(value) || plainWord.MatchString(value) || m.exists(value):
		return m.known.Replace(value)
	}
	return hidden
}

// url keeps the scheme, the host, the usual path segments and the query's names.
func (m mask) url(address string) string {
	if origin, ok := m.origins[address]; ok || address == "" {
		return origin
	}
	parts := urlParts.FindStringSubmatch(m.known.Replace(address))
	// An "@" after the host may belong to a password or to the path, and there
	// is no telling which part is the host.
	if parts == nil || !plainHost.MatchString(parts[3]) || strings.ContainsAny(parts[2], "/?#") {
		return hidden
	}
	shown := parts[1]
	if parts[2] != "" {
		shown += hidden + "@"
	}
	segments := strings.Split(parts[4], "/")
	for i, segment := range segments {
		if !plainSegment.MatchString(segment) {
			segments[i] = hidden
		}
	}
	shown += parts[3] + strings.Join(segments, "/")
	if parts[5] == "" {
		return shown
	}
	pairs := strings.Split(parts[5][1:], "&")
	for i, pair := range pairs {
		pairs[i] = hidden
		if name, value, _ := strings.Cut(pair, "="); value != "" && value != "=" && plainName.MatchString(name) {
			pairs[i] = name + "=" + hidden
		}
	}
	return shown + "?" + strings.Join(pairs, "&")
}

func (m mask) settings(spec *events.Spec) map[string]string {
	ep := &spec.Endpoint
	public := struct {
		events.View
		events.Limits
		Placement     map[string]string `json:"placement,omitempty"`
		Exclusive     bool              `json:"exclusive,omitempty"`
		Sharing       events.Sharing    `json:"sharing,omitempty"`
		Start         events.Start      `json:"start,omitempty"`
		RetryTools    []string          `json:"retryTools,omitempty"`
		Tasks         bool              `json:"tasks,omitempty"`
		AuditPayloads bool              `json:"auditPayloads,omitempty"`
		Protocol      string            `json:"protocolVersion,omitempty"`
		Interactive   bool              `json:"interactive,omitempty"`
	}{spec.View, spec.Limits, spec.Placement, spec.Exclusive, spec.Sharing, spec.Start, spec.RetryTools, spec.Tasks, spec.AuditPayloads, ep.Protocol, ep.Interactive}
	// Neither step can fail on strings and numbers.
	data, _ := json.Marshal(public)
	var values map[string]events.Raw
	_ = json.Unmarshal(data, &values)
	settings := map[string]string{}
	for key, value := range values {
		settings[key] = strings.Trim(string(value), `"`)
	}
	for _, key := range []string{"includeTools", "excludeTools"} {
		if globs, ok := settings[key]; ok {
			settings[key] = strings.ReplaceAll(globs, `\\_`, "_") // as the client's rule has it
		}
	}
	if spec.Replicas != 0 {
		count, _ := json.Marshal(spec.Replicas)
		settings["replicas"] = strings.Trim(string(count), `"`)
	}
	if len(spec.ForwardHeaders) > 0 {
		settings["forwardHeaders"] = strings.Join(spec.ForwardHeaders, " ")
	}
	if ep.Sandbox != nil {
		settings["sandbox"] = m.known.Replace(ep.Sandbox.String())
	}
	if len(spec.Rules) > 0 {
		settings["rules"] = fmt.Sprint(len(spec.Rules))
	}
	if a := spec.Approvals; a != nil && a.Timeout != 0 {
		settings["approvals.timeout"] = a.Timeout.Std().String()
	}
	if a := spec.Approvals; a != nil && a.Webhook != nil {
		settings["approvals.webhook"] = m.url(a.Webhook.URL)
	}
	if len(ep.InheritEnv) > 0 {
		settings["inheritEnv"] = strings.Join(ep.InheritEnv, " ")
	}
	if spec.Local != nil && spec.Local.Folder && spec.Sharing != events.PerProject {
		settings["inheritCwd"] = "true"
	}
	if spec.Personal != nil {
		settings["credentials"] = "personal"
		if len(spec.Personal.Keys) > 0 {
			settings["personalKeys"] = strings.Join(spec.Personal.Keys, " ")
		}
	}
	if ep.NoSampling {
		settings["interactive"] = "elicitation"
	}
	if spec.Hold {
		settings["drift"] = "hold"
	}
	if len(ep.Roots) > 0 {
		roots := slices.Clone(ep.Roots)
		for i, root := range roots {
			if roots[i] = m.known.Replace(root); !strings.HasPrefix(root, "file:///") {
				roots[i] = m.url(root)
			}
		}
		settings["roots"] = strings.Join(roots, " ")
	}
	if ep.TLS != nil {
		settings["tls"] = fmt.Sprintf("own CA: %t, client certificate: %t", ep.TLS.CA != "", ep.TLS.Cert != "")
	}
	if ep.OAuth != nil {
		settings["oauth"] = "authorization_code"
		if ep.OAuth.ClientCredentials {
			settings["oauth"] = "client_credentials"
		}
	}
	return settings
}
