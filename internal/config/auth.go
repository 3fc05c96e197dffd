package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"strings"

	"github.com/toolberth/toolberth/events"
)

func (e *entry) readTLS(f field) {
	keys := e.fieldsOf(f)
	defer keys.finish()
	ca, cert, key := keys.take("ca"), keys.take("cert"), keys.take("key")
	before := len(e.faults)
	t := events.TLS{CA: e.pem(ca), Cert: e.pem(cert), Key: e.pem(key)}
	if len(e.faults) > before {
		return
	}
	if ca.set() && !x509.NewCertPool().AppendCertsFromPEM([]byte(t.CA)) {
		e.fail(ca, "names a file with no PEM certificate in it")
	}
	if cert.set() != key.set() {
		e.fail(f, `needs "cert" and "key" together`)
	} else if _, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key)); cert.set() && err != nil {
		e.fail(f, "needs a PEM certificate and its own unencrypted key: %v", err)
	}
	if t != (events.TLS{}) {
		e.spec.Endpoint.TLS = &t
	}
}

func (e *entry) pem(f field) string {
	if !f.set() {
		return ""
	}
	path := e.text(f)
	if strings.Contains(path, "-----BEGIN") {
		e.fail(f, "must be the path of a PEM file, not its text")
		return ""
	}
	text, _ := e.readFile(f, path)
	return text
}

// readOAuth also reads the clients' spellings, most of which differ from ours
// only in letter case and underscores. Codex has its scopes beside the URL.
func (e *entry) readOAuth(f, outerScopes field) {
	e.readCodexCallback(f)
	if f.is(scalar) && (fold(f.text) == "oauth" || e.flag(f, false)) {
		f.node = &node{kind: object}
	}
	if f.is(scalar) || !f.set() && !outerScopes.set() {
		return
	}
	keys := e.fieldsOf(f)
	if !e.flag(keys.take("enabled"), true) {
		return
	}
	defer keys.finish()
	o := &events.OAuth{
		ClientID:          e.text(keys.take("clientId")),
		ClientSecret:      e.secret(e.text(keys.take("clientSecret")), hidden),
		TokenURL:          e.url(keys.take("tokenUrl")),
		CallbackPort:      e.count(keys.take("callbackPort"), math.MaxUint16),
		Strict:            e.flag(keys.take("strict"), false),
		ClientCredentials: e.choice(keys.take("grant", "grantType"), "client_credentials", "authorization_code") == "client_credentials",
	}
	for _, scopes := range append(e.items(keys.take("scopes", "scope")), e.items(outerScopes)...) {
		o.Scopes = append(o.Scopes, strings.Fields(e.text(scopes))...)
	}
	o.Scopes = sortedSet(o.Scopes)
	redirect := keys.take("redirectUri", "redirectUrl", "callbackUrl")
	if u, err := url.Parse(e.word(redirect)); err == nil && o.CallbackPort == 0 && u.Port() != "" && (u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1") {
		o.CallbackPort = e.count(redirect.with(u.Port()), math.MaxUint16)
	}
	e.readRedirect(redirect, o.CallbackPort)
	e.readAuthorizationParams(keys.take("authorizationParams"))
	if o.ClientCredentials && (o.ClientID == "" || o.ClientSecret == "") {
		e.fail(f, `needs "clientId" and "clientSecret" for the client_credentials grant`)
	}
	e.spec.Endpoint.OAuth = o
}

// readRedirect reads a redirect URI, which a login sends as it is written.
func (e *entry) readRedirect(f field, port int) {
	if !f.set() {
		return
	}
	uri := e.text(f)
	if _, err := netip.ParseAddrPort(strings.Replace(uri, "localhost", "127.0.0.1", 1)); err == nil {
		uri = "http://" + uri // Kiro's way
	}
	switch err := (events.Login{RedirectURI: uri}).Check(); {
	case err != nil:
		e.note(f, "is ignored: %v", err)
	case uri == fmt.Sprintf("http://localhost:%d/callback", port):
		e.spec.Login.RedirectURI = "" // the port alone says it
	default:
		e.spec.Login.RedirectURI = uri
	}
}

func (e *entry) readAuthorizationParams(f field) {
	var login events.Login
	for _, m := range e.members(f, exact) {
		if login.AuthorizationParams == nil {
			login.AuthorizationParams = map[string]string{}
		}
		login.AuthorizationParams[m.key] = ""
		if value := f.child(m); !value.is(null) {
			login.AuthorizationParams[m.key] = e.text(value)
		}
	}
	if err := login.Check(); err != nil {
		e.fail(f, "cannot be used: %v", err)
	}
	e.spec.Login.AuthorizationParams = login.AuthorizationParams
}

// withClineClient adds the registered client, which Cline keeps beside "oauth".
func (e *entry) withClineClient(oauth field) field {
	client := e.keys.take("oauthClient")
	members := e.members(client, fold)
	if len(members) == 0 || oauth.set() && !oauth.is(object) {
		return oauth
	}
	if oauth.set() {
		members = append(members, oauth.members...)
	}
	return field{&node{kind: object, line: client.line, members: members}, oauth.path}
}
