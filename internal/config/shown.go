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
	"github.com/toolberth/toolberth/internal/config/conceal"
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

func show(spec *events.Spec, m conceal.Mask) Shown {
	ep := &spec.Endpoint
	s := Shown{
		Name: spec.Name, Disabled: spec.Disabled, Invalid: spec.Invalid,
		Command: m.Command(ep.Command), Args: m.Args(ep.Args), Dir: m.Known(ep.Dir), URL: m.URL(ep.URL),
		Env: slices.Sorted(maps.Keys(ep.Env)), Headers: slices.Sorted(maps.Keys(ep.Headers)),
		Settings: shownSettings(spec, m),
	}
	if ep.Command != "" || ep.URL != "" {
		s.Transport = cmp.Or(string(ep.Transport), "auto")
	}
	return s
}

func shownSettings(spec *events.Spec, m conceal.Mask) map[string]string {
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
		settings["sandbox"] = m.Known(ep.Sandbox.String())
	}
	if len(spec.Rules) > 0 {
		settings["rules"] = fmt.Sprint(len(spec.Rules))
	}
	if a := spec.Approvals; a != nil && a.Timeout != 0 {
		settings["approvals.timeout"] = a.Timeout.Std().String()
	}
	if a := spec.Approvals; a != nil && a.Webhook != nil {
		settings["approvals.webhook"] = m.URL(a.Webhook.URL)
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
			if roots[i] = m.Known(root); !strings.HasPrefix(root, "file:///") {
				roots[i] = m.URL(root)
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
