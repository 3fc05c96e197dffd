package signin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"time"

	"github.com/toolberth/toolberth/internal/access"
)

// token trades a code or a refresh token for an access token and the next refresh token.
func (s *Server) token(w http.ResponseWriter, r *http.Request, origin string) {
	form, f := readForm(r)
	if f = cmp.Or(f, checkResources(form["resource"], origin)); f != nil {
		f.send(w)
		return
	}
	// Once begun it is finished, or a client that hung up would have used its token for nothing.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), stepTimeout)
	defer cancel()
	issued, f := s.redeem(ctx, form, origin)
	if f != nil {
		f.send(w)
		return
	}
	reply(w, http.StatusOK, struct {
		Type    string `json:"token_type"`
		Access  string `json:"access_token"`
		Seconds int    `json:"expires_in"`
		Refresh string `json:"refresh_token"`
	}{"Bearer", issued.Access, int(time.Until(issued.Expires).Seconds()), issued.Refresh})
}

// readForm returns what a client has posted. Some send their ID as a user name, with no password.
func readForm(r *http.Request) (url.Values, *failure) {
	if r.ParseForm() != nil || len(r.PostForm) == 0 {
		return nil, &failure{"invalid_request", "the body must be a form of at most 32 KiB"}
	}
	if user, _, ok := r.BasicAuth(); ok && !r.PostForm.Has("client_id") {
		id, _ := url.QueryUnescape(user) // a faulty one is no client's
		r.PostForm.Set("client_id", id)
	}
	return r.PostForm, checkOnce(r.PostForm)
}

func invalidGrant(why string) *failure { return &failure{"invalid_grant", why} }

func (s *Server) redeem(ctx context.Context, form url.Values, origin string) (access.Issued, *failure) {
	kind, name := access.Code, "code"
	switch form.Get("grant_type") {
	case "authorization_code":
	case "refresh_token":
		kind, name = access.RefreshToken, "refresh_token"
	default:
		return access.Issued{}, &failure{"unsupported_grant_type", "grant_type must be authorization_code or refresh_token"}
	}
	p, err := s.grants.Present(ctx, kind, form.Get(name))
	if err != nil {
		return access.Issued{}, s.refuseGrant(ctx, p, name, err)
	}
	t, ok := decodeTerms(p.Terms)
	var f *failure
	switch {
	case !ok:
		f = invalidGrant("the grant was made by a newer toolberth")
	case p.Grant.Audience != origin || t.Client != digest(form.Get("client_id")):
		f = invalidGrant("the " + name + " was issued to another client_id, or at another URL")
	case kind == access.Code:
		f = t.checkCode(form)
	case t.Said != nil:
		t.Said, f = s.judgeAgain(ctx, p, t)
	}
	if f != nil {
		return access.Issued{}, f
	}
	p.Terms = t.encode()
	issued, err := s.grants.Redeem(ctx, p)
	if err != nil {
		return access.Issued{}, s.refuseGrant(ctx, p, name, err)
	}
	return issued, nil
}

func (t terms) checkCode(form url.Values) *failure {
	const shortestVerifier = 43 // RFC 7636
	switch verifier := form.Get("code_verifier"); {
	case form.Has("redirect_uri") && form.Get("redirect_uri") != t.Redirect:
		return invalidGrant("the code was sent to another redirect_uri")
	case len(verifier) < shortestVerifier || digest(verifier) != t.Challenge:
		return invalidGrant("the code_verifier does not fit the code_challenge")
	}
	return nil
}

// refuseGrant returns the answer to an error of the directory's. After a replay either of
// the two parties may be the thief, so the grant ends for both.
func (s *Server) refuseGrant(ctx context.Context, p access.Presented, name string, err error) *failure {
	switch {
	case errors.Is(err, access.ErrReplayed):
		return s.endGrant(ctx, p.Token, "a "+name+" was used twice")
	case errors.Is(err, access.ErrNoGrant):
		return invalidGrant("the " + name + " is refused: " + err.Error())
	}
	return s.grants.outage(err)
}

func (s *Server) endGrant(ctx context.Context, t access.Token, why string) *failure {
	if err := s.grants.end(ctx, t, why); err != nil {
		return s.grants.outage(err)
	}
	return invalidGrant("the grant has ended, since " + why + "; sign in again")
}

// judgeAgain applies today's rules to what the provider says now, or said last if it cannot
// be asked. A grant's rights never change, so it ends if they would.
func (s *Server) judgeAgain(ctx context.Context, p access.Presented, kept terms) (*statement, *failure) {
	t, said := p.Token, *kept.Said
	if s.provider == nil || access.PersonName(s.provider.policy.issuer, said.Subject) != t.Caller {
		return nil, invalidGrant("the grant came from an identity provider that this gateway does not use")
	}
	if said.Refresh != "" {
		var err error
		said, err = s.provider.askAgain(ctx, said)
		if errors.Is(err, errSignedOut) {
			return nil, s.endGrant(ctx, t, err.Error())
		}
		if err != nil {
			if said.Refresh != kept.Said.Refresh { // or the provider would take the next try for a replay
				kept.Said = &said
				p.Terms = kept.encode()
				err = errors.Join(err, s.grants.KeepTerms(ctx, p))
			}
			s.log.Warn("a person's access cannot be renewed", "person", t.Person, "error", err)
			return nil, providerDown
		}
	}
	now, err := s.provider.policy.identify(said)
	if err != nil || !sameRights(now.Token, t) {
		return nil, s.endGrant(ctx, t, "the rights or groups of the person have changed")
	}
	return &said, nil
}

func sameRights(a, b access.Token) bool {
	return a.Tenant == b.Tenant && a.Role == b.Role && a.Rate == b.Rate && a.Toolset == b.Toolset && slices.Equal(a.Groups, b.Groups) &&
		reflect.DeepEqual(a.Servers, b.Servers) && reflect.DeepEqual(a.Tools, b.Tools) // nil allows all, and empty nothing
}

// revoke ends the grant of an access or refresh token. Any other text is no error (RFC 7009).
func (s *Server) revoke(w http.ResponseWriter, r *http.Request, _ string) {
	form, f := readForm(r)
	if f != nil {
		f.send(w)
		return
	}
	for _, kind := range []access.Kind{access.RefreshToken, access.AccessToken} {
		p, err := s.grants.Present(r.Context(), kind, form.Get("token"))
		if err == nil || errors.Is(err, access.ErrReplayed) {
			err = s.grants.end(r.Context(), p.Token, "its client signed out")
		}
		if err != nil && !errors.Is(err, access.ErrNoGrant) {
			s.grants.outage(err).send(w)
			return
		}
	}
	reply(w, http.StatusOK, struct{}{})
}
