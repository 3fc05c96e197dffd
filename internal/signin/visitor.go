package signin

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/toolberth/toolberth/internal/access"
)

// A visit is a short grant whose access token is sealed in a cookie. Its audience is no
// URL, so it opens nothing but the pages.
const (
	visitCookie   = "visit"
	visitAudience = "pages"
	maxNext       = 2048
)

// Pages passes on the requests of a person who has signed in, with their caller in the context
// for [access.From]. Others get a page to sign in on, which leads back to the same URL. It
// refuses posts from other sites, and keeps the pages out of frames and caches.
func (s *Server) Pages(next http.Handler) http.Handler {
	return s.page(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := s.grants.Admit(r.Context(), visitAudience, s.visitToken(r))
		if err != nil {
			c = s.open
		}
		if c == nil {
			s.askVisitor(w, r.URL.RequestURI(), "")
			return
		}
		next.ServeHTTP(w, r.WithContext(access.With(r.Context(), c)))
	}))
}

func (s *Server) visitToken(r *http.Request) (token string) {
	s.browser.open(s.browser.get(r, visitCookie), &token, "visit", "")
	return token
}

func (s *Server) askVisitor(w http.ResponseWriter, next, problem string) {
	show(w, http.StatusUnauthorized, view{Title: "Sign in", Problem: problem, Next: next, Provider: s.provider.name()})
}

// localPath returns a form's page to go on to, which must be one of the gateway's own.
func localPath(next string) string {
	if _, err := url.Parse(next); err != nil || len(next) > maxNext || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}

func (s *Server) startVisit(w http.ResponseWriter, r *http.Request) {
	next := localPath(r.PostFormValue("next"))
	if s.provider != nil && r.PostFormValue("provider") != "" {
		s.sendToProvider(w, r, trip{Next: next})
		return
	}
	who, err := s.grants.ofToken(r.Context(), r.PostFormValue("token"))
	if err != nil {
		s.askVisitor(w, next, err.Error())
		return
	}
	s.admitVisitor(w, r, who, next)
}

func (s *Server) admitVisitor(w http.ResponseWriter, r *http.Request, who identity, next string) {
	token, err := s.grants.visit(r.Context(), who.Token)
	if err != nil {
		showProblem(w, http.StatusServiceUnavailable, s.grants.outage(err).Description)
		return
	}
	s.browser.set(w, r, visitCookie, s.browser.seal(token, "visit", ""))
	http.Redirect(w, r, next, http.StatusSeeOther)
}

// visit makes a grant that lasts as long as its one access token, and returns that.
func (g grants) visit(ctx context.Context, who access.Token) (string, error) {
	code, err := g.make(ctx, identity{Token: who}, access.Grant{Client: "browser", Audience: visitAudience}, access.AccessLifetime)
	if err != nil {
		return "", err
	}
	p, err := g.Present(ctx, access.Code, code)
	if err != nil {
		return "", err
	}
	issued, err := g.Redeem(ctx, p)
	return issued.Access, err
}

func (s *Server) endVisit(w http.ResponseWriter, r *http.Request) {
	s.browser.set(w, r, visitCookie, "")
	if p, err := s.grants.Present(r.Context(), access.AccessToken, s.visitToken(r)); err == nil {
		if err := s.grants.end(r.Context(), p.Token, "the person signed out"); err != nil {
			s.log.Warn("a sign-in outlasts its cookie", "error", err)
		}
	}
	http.Redirect(w, r, localPath(r.PostFormValue("next")), http.StatusSeeOther)
}
