package signin

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/glob"
)

// uncheckedLifetime is the default life of a grant about which the provider cannot be asked again.
const uncheckedLifetime = 12 * time.Hour

var errNoRule = errors.New("no rule of this gateway gives that account access")

// Policy is a --sign-in file: the provider, and which claims give which rights.
type Policy struct {
	issuer, clientID, clientSecret string
	// scopes, audience and maxAge are zero for their defaults.
	scopes      []string
	audience    string
	maxAge      time.Duration
	groupsClaim string
	rules       []rule
}

type rule struct {
	match  map[string][]string
	rights access.Token
}

// Load reads and checks a --sign-in file. A rule that names no tenant gives this one.
func Load(path, tenant string) (*Policy, error) {
	file, err := config.LoadSignIn(path)
	if err != nil {
		return nil, err
	}
	p := &Policy{
		issuer: file.Issuer, clientID: file.ClientID, clientSecret: file.ClientSecret,
		scopes: file.Scopes, audience: file.Audience, groupsClaim: cmp.Or(file.GroupsClaim, "groups"),
	}
	switch u, err := url.Parse(p.issuer); {
	case err != nil || u.Host == "" || u.Scheme != "https" && !onLoopback(u):
		return nil, errors.New("issuer must be the provider's https URL, such as https://login.example.com")
	case strings.Contains(u.Path, "/.well-known/"):
		return nil, errors.New("issuer must end before /.well-known/: it names the provider, and not its metadata")
	case p.clientID == "":
		return nil, errors.New("clientId is missing: register toolberth at the provider, and give its client ID")
	case p.scopes != nil && !slices.Contains(p.scopes, "openid"):
		return nil, errors.New("scopes must be a list that has openid")
	case len(file.Access) == 0:
		return nil, errors.New("access has no rule, so nobody could sign in")
	}
	if file.MaxAge != "" {
		p.maxAge, err = time.ParseDuration(file.MaxAge)
		if err != nil || p.maxAge <= 0 || p.maxAge > grantLifetime {
			return nil, fmt.Errorf("maxAge %q is not a span such as 8h, of at most 720h", file.MaxAge)
		}
	}
	for _, written := range file.Access {
		r, err := p.newRule(written, cmp.Or(tenant, events.DefaultTenant))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", written.Line, err)
		}
		p.rules = append(p.rules, r)
	}
	return p, nil
}

func (p *Policy) newRule(written config.AccessRule, tenant string) (rule, error) {
	r := rule{map[string][]string{}, access.Token{
		Caller: "anyone", Tenant: cmp.Or(written.Tenant, tenant), Role: cmp.Or(access.Role(written.Role), access.Call),
		Servers: written.Servers, Tools: written.Tools, Toolset: written.Toolset,
	}}
	if len(written.Match) == 0 {
		return r, errors.New(`a rule must match some claim; for everyone whom the provider signs in, match sub with "*"`)
	}
	for _, g := range slices.Concat(written.Servers, written.Tools) {
		if strings.ContainsAny(g, ",“”‘’") {
			return r, fmt.Errorf(`the glob %s has a comma or a curly quote; write a list, such as ["a", "b*"]`, g)
		}
	}
	for name, globs := range written.Match {
		for _, g := range globs {
			if strings.IndexAny(g, "“‘") == 0 { // further on, it may be part of a group's name
				return r, fmt.Errorf("the claim %q has %s in curly quotes; type straight ones", name, g)
			}
			if name == "email" {
				g = lowerASCII(g)
			}
			r.match[name] = append(r.match[name], g)
		}
		if len(globs) == 0 {
			return r, fmt.Errorf("the claim %q has no value to match", name)
		}
	}
	if written.Rate != "" {
		if err := r.rights.Rate.UnmarshalText([]byte(written.Rate)); err != nil {
			return r, err
		}
	}
	return r, r.rights.Check()
}

// matches reports whether each claim that the rule names has a value that matches.
func (p *Policy) matches(r rule, c claims) bool {
	for name, globs := range r.match {
		if name == "groups" {
			name = p.groupsClaim
		}
		if !slices.ContainsFunc(c[name], func(value string) bool { return glob.Match(globs, value) }) {
			return false
		}
	}
	return true
}

// identify returns a person with the rights of the first rule that matches. With
// errNoRule it returns only their names.
func (p *Policy) identify(said statement) (identity, error) {
	var who identity
	i := slices.IndexFunc(p.rules, func(r rule) bool { return p.matches(r, said.Claims) })
	if i >= 0 {
		who.Token = p.rules[i].rights
	}
	who.Caller = access.PersonName(p.issuer, said.Subject)
	who.Person, who.Groups = shownName(said, who.Caller), said.Claims.set(p.groupsClaim)
	if i < 0 {
		return who, errNoRule
	}
	who.terms.Said = &said
	lifetime := grantLifetime
	if said.Refresh == "" {
		lifetime = uncheckedLifetime
	}
	who.Expires = time.Now().Add(cmp.Or(p.maxAge, lifetime))
	return who, nil
}

// shownName returns a verified e-mail address. Any other name may be the person's own
// choice, so it gets a part of their caller name, and cannot pass for another's.
func shownName(said statement, caller string) string {
	c := said.Claims
	if email := printable(c.one("email")); email != "" {
		return email
	}
	return printable(cmp.Or(c.one("preferred_username"), c.one("name"), c.one("client_id"), said.Subject)) + "#" + caller[len(caller)-8:]
}
