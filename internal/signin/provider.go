package signin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"
)

const (
	providerTimeout = 8 * time.Second
	// rediscoverAfter spaces out the tries while the provider is down.
	rediscoverAfter = time.Second
)

// errSignedOut is a provider that no longer vouches for a person.
var errSignedOut = errors.New("the identity provider has ended the sign-in")

// provider speaks to the OIDC provider.
type provider struct {
	policy *Policy
	client *http.Client

	// mu is held while discovering, so that one request does it for all.
	mu       sync.Mutex
	found    *discovered
	failure  error
	failedAt time.Time
}

// discovered is what follows from the provider's metadata.
type discovered struct {
	*oidc.Provider
	// verifier checks the issuer, the expiry and the signature, which must be by one of the
	// provider's public keys with an algorithm that it lists. The audience is left to its users.
	verifier *oidc.IDTokenVerifier
	oauth    oauth2.Config
}

func newProvider(policy *Policy) *provider {
	return &provider{policy: policy, client: &http.Client{Timeout: providerTimeout}}
}

// name returns the provider's host, or "" if there is no provider.
func (p *provider) name() string {
	if p == nil {
		return ""
	}
	u, _ := url.Parse(p.policy.issuer) // it has been checked
	return u.Host
}

func (p *provider) discover(ctx context.Context) (*discovered, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.found != nil || time.Since(p.failedAt) < rediscoverAfter {
		return p.found, p.failure
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.policy.issuer)
	if err != nil {
		p.failure, p.failedAt = fmt.Errorf("reading the metadata of %s: %w", p.policy.issuer, err), time.Now()
		return nil, p.failure
	}
	keys := &http.Client{Timeout: providerTimeout, Transport: limited{rate.NewLimiter(1, 5)}}
	d := &discovered{
		Provider: found,
		verifier: found.VerifierContext(oidc.ClientContext(context.WithoutCancel(ctx), keys), &oidc.Config{SkipClientIDCheck: true}),
		oauth:    oauth2.Config{ClientID: p.policy.clientID, ClientSecret: p.policy.clientSecret, Endpoint: found.Endpoint(), Scopes: p.scopes(found)},
	}
	if p.policy.clientSecret == "" {
		d.oauth.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	p.found, p.failure = d, nil
	return d, nil
}

// limited paces the reading of the provider's keys, which each JWT with a bad signature sets off.
type limited struct{ *rate.Limiter }

func (l limited) RoundTrip(r *http.Request) (*http.Response, error) {
	if !l.Allow() {
		return nil, errors.New("the provider's keys were read a moment ago")
	}
	return http.DefaultTransport.RoundTrip(r)
}

// scopes returns the file's, or the usual ones. Some providers refuse a scope that they do not list.
func (p *provider) scopes(found *oidc.Provider) []string {
	if p.policy.scopes != nil {
		return p.policy.scopes
	}
	var metadata struct {
		Scopes []string `json:"scopes_supported"`
	}
	if found.Claims(&metadata) != nil || metadata.Scopes == nil {
		metadata.Scopes = []string{"email", "profile"}
	}
	return slices.DeleteFunc([]string{oidc.ScopeOpenID, "email", "profile", "groups", oidc.ScopeOfflineAccess}, func(scope string) bool {
		return scope != oidc.ScopeOpenID && !slices.Contains(metadata.Scopes, scope)
	})
}

// link returns the provider's page for a trip.
func (p *provider) link(ctx context.Context, callback, state string, t trip) (string, error) {
	d, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	return d.oauth.AuthCodeURL(state, redirectTo(callback), oidc.Nonce(t.Nonce), oauth2.S256ChallengeOption(t.Verifier)), nil
}

func redirectTo(callback string) oauth2.AuthCodeOption {
	return oauth2.SetAuthURLParam("redirect_uri", callback)
}

// exchange returns what the provider says of the person who has come back from a trip.
func (p *provider) exchange(ctx context.Context, callback string, answer url.Values, t trip) (statement, error) {
	d, err := p.discover(ctx)
	if err != nil {
		return statement{}, err
	}
	if answer.Has("iss") && answer.Get("iss") != p.policy.issuer {
		return statement{}, errors.New("the answer names another issuer")
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := d.oauth.Exchange(ctx, answer.Get("code"), redirectTo(callback), oauth2.VerifierOption(t.Verifier))
	if err != nil {
		return statement{}, fmt.Errorf("redeeming the provider's code: %w", err)
	}
	id, err := d.idToken(ctx, tokens)
	if err != nil {
		return statement{}, err
	}
	if id == nil || id.Nonce != t.Nonce {
		return statement{}, errors.New("the provider sent no ID token with this sign-in's nonce")
	}
	return d.read(ctx, id.Subject, id, tokens)
}

// askAgain returns what the provider says now, given its refresh token in old. With an error
// it returns old, with the next refresh token if that one was used up.
func (p *provider) askAgain(ctx context.Context, old statement) (statement, error) {
	d, err := p.discover(ctx)
	if err != nil {
		return old, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := d.oauth.TokenSource(ctx, &oauth2.Token{RefreshToken: old.Refresh}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusesPerson(refusal) {
		return old, errSignedOut
	}
	if err != nil {
		return old, fmt.Errorf("refreshing at the provider: %w", err)
	}
	old.Refresh = tokens.RefreshToken
	id, err := d.idToken(ctx, tokens)
	if err != nil {
		return old, err
	}
	said, err := d.read(ctx, old.Subject, id, tokens)
	if err != nil {
		return old, err
	}
	return said, nil
}

// refusesPerson tells a refusal of one person from trouble of the provider's or the gateway's,
// such as a client secret that has expired, which must not end everyone's sign-in.
func refusesPerson(e *oauth2.RetrieveError) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}, e.Response.StatusCode) &&
		!slices.Contains([]string{"", "invalid_client", "server_error", "slow_down", unavailable}, e.ErrorCode)
}

// idToken returns the verified ID token among the tokens, or nil if there is none.
func (d *discovered) idToken(ctx context.Context, tokens *oauth2.Token) (*oidc.IDToken, error) {
	text, _ := tokens.Extra("id_token").(string)
	if text == "" {
		return nil, nil
	}
	id, err := d.verifier.Verify(ctx, text)
	if err != nil {
		return nil, fmt.Errorf("checking the provider's ID token: %w", err)
	}
	if !slices.Contains(id.Audience, d.oauth.ClientID) {
		return nil, errors.New("the provider's ID token is for another client")
	}
	return id, nil
}

// read gathers a subject's claims. Providers differ in which are in the ID token, if
// any, and which at their userinfo endpoint.
func (d *discovered) read(ctx context.Context, subject string, id *oidc.IDToken, tokens *oauth2.Token) (statement, error) {
	said := statement{Subject: subject, Claims: claims{}, Refresh: tokens.RefreshToken}
	var sources []func(any) error
	if d.UserInfoEndpoint() != "" {
		info, err := d.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil {
			return statement{}, fmt.Errorf("reading the provider's userinfo: %w", err)
		}
		sources = append(sources, info.Claims)
	}
	if id != nil {
		sources = append(sources, id.Claims)
	}
	for _, source := range sources {
		more, err := readClaims(source)
		if err != nil || subject == "" || more.one("sub") != subject {
			return statement{}, errors.Join(errors.New("the provider's claims are not about one subject"), err)
		}
		maps.Copy(said.Claims, more)
	}
	return said, nil
}
