// Package forward decides which headers of a client's HTTP request go upstream with its call.
// A client applies the rules before a call enters the bus, and the worker applies them again.
package forward

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

const (
	// MaxNames bounds one server's list.
	MaxNames     = 32
	maxNameBytes = 128
	// maxBytes bounds the values of one call, together.
	maxBytes = 16 << 10
	// minSecret is the length below which a credential or a cookie turns up in other values by chance.
	minSecret = 16
)

var (
	credentialNames = lazyregexp.New(`^((proxy-)?authorization|(set-)?cookie2?|dpop)$`)
	protocolNames   = lazyregexp.New(`^((mcp|toolberth|content|proxy|if)-.*|last-event-id|accept(-encoding)?|host|origin|range|expect|user-agent|` +
		`connection|keep-alive|te|trailers?|transfer-encoding|upgrade|http2-settings|x-(http-)?method(-override)?)$`)
	// ownSecret matches any token or session ID that toolberth makes.
	ownSecret = lazyregexp.New(`(?i)tb[a-z]_\w{20,}|\bs1\.[\w-]{40,}`)
)

// Fold returns the form in which two names are equal if a server may take one for the other.
func Fold(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// CheckName reports why a header cannot be forwarded, in words that follow its name.
func CheckName(name string) error {
	switch {
	case strings.ContainsAny(name, "*?"):
		return errors.New("is a glob; name each header in full")
	case !mcpwire.IsHeaderName(name) || len(name) > maxNameBytes:
		return errors.New("is not a valid header name")
	case credentialNames.MatchString(Fold(name)):
		return errors.New("holds the client's credential for toolberth, which never goes upstream; `toolberth credential set` gives a caller one of its own")
	case protocolNames.MatchString(Fold(name)):
		return errors.New("belongs to HTTP or MCP, and is toolberth's to set")
	}
	return nil
}

// Pick returns the values that a client's request has for the names. It leaves out
// any that repeats the request's credential, one of its cookies or its session ID.
func Pick(names []string, h http.Header) (map[string]string, error) {
	secrets := slices.Clone(h.Values(mcpwire.HeaderSession))
	for _, value := range h.Values("Authorization") {
		secrets = append(secrets, strings.Fields(value)...)
	}
	for _, cookie := range (&http.Request{Header: h}).Cookies() {
		secrets = append(secrets, cookie.Value)
	}
	values := map[string]string{}
	for _, name := range names {
		if all := h.Values(name); len(all) > 0 {
			values[name] = strings.Join(all, ", ")
		}
	}
	for name := range strings.SplitSeq(strings.Join(h.Values("Connection"), ","), ",") {
		delete(values, http.CanonicalHeaderKey(strings.TrimSpace(name))) // it was meant for this hop alone
	}
	return Allowed(names, values, secrets...)
}

// Allowed returns those of the values that are listed, and that hold none of the secrets
// and none of toolberth's. The error quotes no value.
func Allowed(names []string, values map[string]string, secrets ...string) (map[string]string, error) {
	allowed, size := map[string]string{}, 0
	for _, name := range names {
		value, ok := values[name]
		if !ok || CheckName(name) != nil {
			continue
		}
		size += len(value)
		switch {
		case size > maxBytes:
			return nil, fmt.Errorf("with %s, the headers to forward are over the limit of %d bytes", name, maxBytes)
		case !mcpwire.IsHeaderValue(value) || !utf8.ValidString(value):
			return nil, fmt.Errorf("the header %s cannot be forwarded: it has a control character, or is not UTF-8", name)
		case !holdsSecret(value, secrets):
			allowed[name] = value
		}
	}
	return allowed, nil
}

func holdsSecret(value string, secrets []string) bool {
	return ownSecret.MatchString(value) ||
		slices.ContainsFunc(secrets, func(secret string) bool { return len(secret) >= minSecret && strings.Contains(value, secret) })
}
