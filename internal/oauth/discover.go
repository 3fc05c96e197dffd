package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

const maxMetadataBytes = 1 << 20

// challenge is what a server's WWW-Authenticate header asks for.
type challenge struct {
	metadataURL string
	scope       string
	// insufficient is set when the token is good but lacks a scope.
	insufficient bool
}

// parseChallenge reads the Bearer challenges. A malformed header says nothing,
// which leaves the well-known URLs.
func parseChallenge(header http.Header) challenge {
	var c challenge
	for _, value := range header.Values("WWW-Authenticate") {
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{value})
		for _, one := range challenges {
			if one.Scheme == "bearer" {
				c.metadataURL, c.scope = cmp.Or(c.metadataURL, one.Params["resource_metadata"]), cmp.Or(c.scope, one.Params["scope"])
				c.insufficient = c.insufficient || one.Params["error"] == "insufficient_scope"
			}
		}
	}
	return c
}

func (c challenge) scopes() []string { return strings.Fields(c.scope) }

// probe sends the server a harmless request without a token, to hear its
// challenge. It asks for the tools, since some servers let anyone shake hands.
func (w *web) probe(ctx context.Context) (challenge, error) {
	for _, method := range []string{http.MethodPost, http.MethodGet} {
		body := `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
		if method == http.MethodGet {
			body = ""
		} else if w.endpoint.Transport == events.SSE {
			continue
		}
		req, err := http.NewRequestWithContext(ctx, method, w.server.String(), strings.NewReader(body))
		if err != nil {
			return challenge{}, errors.New("the server's URL is not valid")
		}
		for name, value := range w.endpoint.Headers {
			req.Header.Set(name, value)
		}
		req.Header.Del("Authorization")
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream")
		resp, err := w.client.Do(req)
		if err != nil && w.status == 0 {
			return challenge{}, w.explain("ask the server how to authorize", errors.New("the request failed"))
		}
		if err != nil {
			continue // a server may fail on a request outside a session, and still have metadata
		}
		_ = resp.Body.Close()
		if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
			return parseChallenge(resp.Header), nil
		}
	}
	return challenge{}, nil
}

// discover finds the server's authority, starting from a challenge.
func (w *web) discover(ctx context.Context, c challenge) (*authority, error) {
	resource, err := w.resourceMetadata(ctx, c.metadataURL)
	if err != nil {
		return nil, err
	}
	legacy := resource == nil
	if legacy {
		// In MCP 2025-03-26 a server is its own authorization server.
		resource = &oauthex.ProtectedResourceMetadata{Resource: w.resource(), AuthorizationServers: []string{mcpwire.Origin(w.server)}}
	}
	a := &authority{resource: resource.Resource, scopes: c.scopes()}
	if len(a.scopes) == 0 {
		a.scopes = resource.ScopesSupported
	}
	issuer := strings.TrimSuffix(resource.AuthorizationServers[0], "/")
	if err := w.readMetadata(ctx, a, issuer); err != nil {
		return nil, err
	}
	if a.AuthServerMeta == nil && !legacy {
		return nil, fmt.Errorf("the authorization server %s publishes no metadata, so its endpoints are unknown", w.quote(issuer))
	}
	if a.AuthServerMeta == nil {
		// The endpoints that MCP 2025-03-26 prescribes for a server without metadata.
		a.AuthServerMeta = &oauthex.AuthServerMeta{
			Issuer: issuer, AuthorizationEndpoint: issuer + "/authorize", TokenEndpoint: issuer + "/token",
			RegistrationEndpoint: issuer + "/register", CodeChallengeMethodsSupported: []string{"S256"},
		}
	}
	a.TokenEndpoint = cmp.Or(w.settings.TokenURL, a.TokenEndpoint)
	if a.TokenEndpoint == "" {
		return nil, fmt.Errorf("the authorization server %s names no token endpoint; set oauth.tokenUrl", w.quote(issuer))
	}
	return a, nil
}

// resourceMetadata returns the server's RFC 9728 document, which names at least
// one authorization server, or nil if it has none. The go-sdk's getter is not used
// because it wants the resource to equal the URL to the byte, query and final slash included.
func (w *web) resourceMetadata(ctx context.Context, named string) (*oauthex.ProtectedResourceMetadata, error) {
	const step = "read the server's OAuth metadata"
	root := mcpwire.Origin(w.server) + "/.well-known/oauth-protected-resource"
	var refused error
	for _, location := range slices.Compact([]string{named, root + strings.TrimSuffix(w.server.EscapedPath(), "/"), root}) {
		if location == "" {
			continue
		}
		var m oauthex.ProtectedResourceMetadata
		switch found := w.getJSON(ctx, location, &m); {
		case isBlip(w.failure):
			// Going on would take an outage for a server without metadata.
			return nil, w.explain(step, nil)
		case !found || m.Resource == "":
			refused = cmp.Or(refused, w.failure)
		case !w.covers(m.Resource):
			refused = fmt.Errorf("it describes %s, which is not this server; check the server's URL", w.quote(m.Resource))
		case len(m.AuthorizationServers) == 0:
			return nil, errors.New(step + ": it names no authorization server")
		default:
			return &m, nil
		}
	}
	if refused != nil {
		return nil, fmt.Errorf("%s: %w", step, refused)
	}
	return nil, nil
}

// getJSON reports whether there is a JSON document at location, and reads it into v.
func (w *web) getJSON(ctx context.Context, location string, v any) bool {
	w.failure = nil
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return false
	}
	req.Header.Set("Accept", "application/json")
	resp, err := w.client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	// Some servers answer every path with their event stream, which never ends.
	if resp.StatusCode != http.StatusOK || strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return false
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxMetadataBytes))
	if err != nil {
		w.failure = &blip{error: fmt.Errorf("the reply of %s broke off: %w", mcpwire.Origin(req.URL), err)}
	}
	return err == nil && json.Unmarshal(body, v) == nil
}

// resource returns the server's canonical URI. A query may hold a key, and is left out.
func (w *web) resource() string {
	return mcpwire.Origin(w.server) + strings.TrimSuffix(w.server.EscapedPath(), "/")
}

// covers reports whether resource names the server or a path above it. A token
// for any other resource must not be handed to this server.
func (w *web) covers(resource string) bool {
	u, err := url.Parse(resource)
	return err == nil && strings.HasPrefix(w.resource()+"/", mcpwire.Origin(u)+strings.TrimSuffix(u.EscapedPath(), "/")+"/")
}

func isBlip(err error) bool {
	_, ok := errors.AsType[*blip](err)
	return ok
}
