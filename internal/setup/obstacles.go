package setup

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/setup/edit"
)

// clientOnlyKeys change how a client starts or reaches a server, in ways that toolberth cannot follow.
var clientOnlyKeys = []struct {
	reason string
	keys   []string
}{
	{"the client runs it in a sandbox", []string{"sandbox", "sandboxEnabled"}},
	{"the client logs in to it", []string{"oauth", "auth", "oauthClient", "oauthScopes", "scopes", "oauth_resource", "authProviderType", "targetAudience"}},
	{"the client runs a command for its headers, which was not run here", []string{"headersHelper", "http_headers_helper"}},
	{"the client keeps its secrets", []string{"env_keys", "apiKey", "bearer_token"}},
	{"the client may run it on another machine", []string{"environment_id", "experimental_environment", "remote", "socket", "tcp"}},
	{"the client restarts it when files change", []string{"dev", "watchPaths"}},
	{"the client has its own settings for its requests", []string{"requestOptions"}},
}

// checkKeys returns why an entry must stay with its client, if a key shows that.
func checkKeys(keys map[string]any) error {
	for _, group := range clientOnlyKeys {
		for _, key := range group.keys {
			if isOn(keys[key]) && keys[key] != "local" {
				return fmt.Errorf("%s (%q)", group.reason, key)
			}
		}
	}
	return nil
}

// isOn reports whether a setting is there and is neither false nor empty. An empty
// object counts, since that is how OAuth is turned on with no settings.
func isOn(value any) bool {
	if items, ok := value.([]any); ok {
		return len(items) > 0
	}
	object, _ := value.(map[string]any)
	return value != nil && value != false && value != "" && object["enabled"] != false
}

// checkSettings returns why all the servers in a file must stay with their client, if they must.
func checkSettings(c *client, doc *edit.Document) error {
	if c.never != "" {
		return errors.New(c.never)
	}
	if c.name == gemini && (isOn(doc.Get("tools", "sandbox")) || isOn(doc.Get("sandbox"))) {
		return errors.New("the client runs in a sandbox, from which it cannot reach toolberth")
	}
	return nil
}

var (
	credentialHeader = lazyregexp.New(`(?i)auth|token|key|secret|cookie`)
	credentialInURL  = lazyregexp.New(`(?i)[?&][\w-]*(token|key)=|//[^/@]+:[^/@]+@`)
)

// checkLogin returns an error if the client may have logged in to a remote server. Its
// tokens are its own, and a server that lists for anyone may still want one for calls.
// A server on this machine is taken at its word if it is going to be asked.
func checkLogin(ep endpoint, keys map[string]any, willList bool) error {
	hasCredential := slices.ContainsFunc(slices.Collect(maps.Keys(ep.Headers)), credentialHeader.MatchString) || credentialInURL.MatchString(ep.URL)
	if ep.URL == "" || hasCredential || keys["oauth"] == false || ep.isLoopback() && willList {
		return nil
	}
	return errors.New("it has no credential of its own, so the client may have logged in to it with OAuth")
}
