package signin

import (
	"crypto/rand"
	"net/http"

	"golang.org/x/oauth2"
)

// trip is what a browser keeps while it is at the provider. Its cookie is named after the
// state and sealed to it, so no other browser can finish it and several can be under way.
type trip struct {
	// Request is the client's. Without one the person is on their way to the page Next.
	Request  *request `json:"request,omitempty"`
	Next     string   `json:"next,omitempty"`
	Nonce    string   `json:"nonce"`
	Verifier string   `json:"verifier"`
}

func tripCookie(state string) string { return "trip-" + digest(state)[:8] }

func (t trip) refuse(w http.ResponseWriter, status int, f *failure) {
	if t.Request == nil {
		showProblem(w, status, f.Description)
		return
	}
	t.Request.refuse(w, status, f)
}

var providerDown = &failure{unavailable, "the identity provider does not answer as it should; try again later. The log of the gateway has the cause"}

func (s *Server) sendToProvider(w http.ResponseWriter, r *http.Request, t trip) {
	state := rand.Text()
	t.Nonce, t.Verifier = rand.Text(), oauth2.GenerateVerifier()
	link, err := s.provider.link(r.Context(), s.url.Of(r)+callbackPath, state, t)
	if err != nil {
		s.log.Warn("a person cannot sign in", "error", err)
		t.refuse(w, http.StatusServiceUnavailable, providerDown)
		return
	}
	s.browser.set(w, r, tripCookie(state), s.browser.seal(t, "trip", state))
	http.Redirect(w, r, link, http.StatusSeeOther)
}

// callback takes the browser back from the provider.
func (s *Server) callback(w http.ResponseWriter, r *http.Request, origin string) {
	var t trip
	params := r.URL.Query()
	state := params.Get("state")
	if !s.browser.open(s.browser.get(r, tripCookie(state)), &t, "trip", state) || s.provider == nil {
		showProblem(w, http.StatusForbidden, startAgain)
		return
	}
	s.browser.set(w, r, tripCookie(state), "")
	if params.Has("error") {
		s.log.Info("the identity provider refused a sign-in", "error", printable(params.Get("error")), "description", printable(params.Get("error_description")))
		t.refuse(w, http.StatusForbidden, &failure{"access_denied", "the identity provider did not sign you in"})
		return
	}
	said, err := s.provider.exchange(r.Context(), origin+callbackPath, params, t)
	if err != nil {
		s.log.Warn("a person cannot sign in", "error", err)
		t.refuse(w, http.StatusBadGateway, providerDown)
		return
	}
	who, err := s.provider.policy.identify(said)
	switch {
	case err != nil:
		s.grants.refused(r.Context(), who.Token, said.Claims)
		v := view{Title: "You have no access here", Problem: "you signed in as " + who.Person + ", but " + err.Error() + ". Ask whoever runs this gateway"}
		if t.Request != nil {
			v.Back = t.Request.back(&failure{"access_denied", err.Error()})
		}
		show(w, http.StatusForbidden, v)
	case t.Request != nil:
		s.grant(w, r, *t.Request, who)
	default:
		s.admitVisitor(w, r, who, t.Next)
	}
}
