package own

import (
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/environ"
)

// readPersonal reads the keys that make every caller bring a credential of its own.
func readPersonal(r *field.Reader, keys *field.Keys, secrets *conceal.Secrets, spec *events.Spec, sharing field.Field) {
	ep := &spec.Endpoint
	credentials, named := keys.Take("credentials"), keys.Take("personalKeys")
	switch chosen := r.Choice(credentials, "shared", "personal"); {
	case chosen == "shared" && named.Set():
		r.Fail(named, "cannot go with shared credentials")
	case chosen != "personal" && !named.Set():
		return
	case !credentials.Set():
		credentials = named
	}
	if sharing.Set() && spec.Sharing != events.PerCaller {
		r.Fail(sharing, `must be "caller", or left out, where credentials are personal`)
	}
	if conceal.HasCredential(ep.URL, ep.Args) || secrets.HasSecretVariable(append([]string{ep.URL}, ep.Args...)) {
		r.Fail(credentials, "cannot be personal while the url or args have a secret, which all callers would share; move it to headers or env")
	}
	names := personalKeys(r, ep.Transport == events.Stdio, named)
	if names == nil {
		for _, values := range []map[string]string{ep.Headers, ep.Env} {
			for name, value := range values {
				if environ.IsLikelySecretName(name) && !conceal.IsPublicVariable(name) {
					names = append(names, name)
				} else if secrets.MayBeSecret(value) {
					r.Note(credentials, "still gives every caller the entry's %s; if that is a credential, name it in personalKeys", name)
				}
			}
		}
	}
	if names == nil && ep.Transport == events.Stdio {
		r.Note(credentials, "leaves people nowhere to put a key; name its variable in personalKeys")
	}
	spec.Sharing, spec.Personal = events.PerCaller, &events.Personal{Keys: field.SortedSet(names)}
}

func personalKeys(r *field.Reader, stdio bool, named field.Field) (keys []string) {
	for _, f := range r.Items(named) {
		switch name := r.Word(f); {
		case !httpguts.ValidHeaderFieldName(name) || strings.ContainsAny(name, "$%*"):
			r.Fail(f, "must be the name of one header or variable")
		case stdio && environ.Steers(name) || !stdio && strings.EqualFold(name, "Host"):
			r.Fail(f, "decides what runs, what is read or where requests go, so callers may not set it")
		default:
			keys = append(keys, name)
		}
	}
	return keys
}
