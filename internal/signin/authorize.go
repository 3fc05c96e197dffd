package signin

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/toolberth/toolberth/internal/access"
)

// maxState keeps a request within what a cookie holds.
const maxState = 1024

// request is a client's request for a grant, once its redirect URI is known to be its own.
type request struct {
	Origin string `json:"origin"`
	// Client is a digest of the client's ID.
	Client    string `json:"client"`
	Name      string `json:"name"`
	Publisher string `json:"publisher,omitempty"`
	Redirect  string `json:"redirect"`
	State     []byte `json:"state,omitempty"`
	Challenge string `json:"challenge"`
}

// digest is also PKCE's S256.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// authorize takes a client's request, and asks the person.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request, origin string) {
	params := r.URL.Query()
	if f := checkOnce(params); f != nil {
		showProblem(w, http.StatusBadRequest, "the client's request is faulty: "+f.Description)
		return
	}
	id, redirect := params.Get("client_id"), params.Get("redirect_uri")
	c, err := s.clients.find(r.Context(), id, origin)
	if err != nil {
		showProblem(w, http.StatusBadRequest, "the client is refused: "+err.Error())
		return
	}
	if redirect == "" && len(c.Redirects) == 1 {
		redirect = c.Redirects[0]
	}
	if id == dashboardID && redirect != origin+"/" || id != dashboardID && !c.allows(redirect) {
		showProblem(w, http.StatusBadRequest, "the client is refused: its redirect_uri is not one that it has registered")
		return
	}
	q := request{Origin: origin, Client: digest(id), Name: c.Name, Redirect: redirect, State: []byte(params.Get("state")), Challenge: params.Get("code_challenge")}
	if u, err := url.Parse(id); err == nil {
		q.Publisher = u.Host
	}
	switch f := cmp.Or(checkRequest(params), checkResources(params["resource"], origin)); {
	case f != nil:
		q.refuseUnasked(w, r, f)
	case id == dashboardID && s.provider != nil:
		s.sendToProvider(w, r, trip{Request: &q})
	default:
		s.ask(w, r, q, http.StatusOK, "")
	}
}

func checkRequest(params url.Values) *failure {
	challenge, err := base64.RawURLEncoding.DecodeString(params.Get("code_challenge"))
	switch {
	case params.Get("response_type") != "code":
		return &failure{"unsupported_response_type", "response_type must be code"}
	case params.Get("code_challenge_method") != "S256" || err != nil || len(challenge) != sha256.Size:
		return &failure{"invalid_request", "PKCE is required: send a code_challenge, with code_challenge_method S256"}
	case len(params.Get("state")) > maxState:
		return &failure{"invalid_request", "state is longer than 1024 bytes"}
	}
	return nil
}

// ask shows the consent page. It comes before the provider's, which may not ask anything.
func (s *Server) ask(w http.ResponseWriter, r *http.Request, q request, status int, problem string) {
	c := &consentView{
		Client: q.Name, Publisher: q.Publisher, Redirect: q.Redirect,
		Request: s.browser.seal(q, "consent", s.browser.identify(w, r)),
	}
	u, _ := url.Parse(q.Redirect) // it has been checked
	c.Destination, c.Local = u.Host, u.Scheme != "https"
	if c.Local && !onLoopback(u) {
		c.Destination = u.Scheme + ":"
	}
	show(w, status, view{Title: "Let this client use your tools?", Problem: problem, Consent: c, Provider: s.provider.name()})
}

// consent takes the person's answer.
func (s *Server) consent(w http.ResponseWriter, r *http.Request, origin string) {
	var q request
	switch {
	case !s.browser.open(r.PostFormValue("request"), &q, "consent", s.browser.get(r, idCookie)) || q.Origin != origin:
		showProblem(w, http.StatusForbidden, startAgain)
	case r.PostFormValue("deny") != "":
		http.Redirect(w, r, q.failed(&failure{"access_denied", "the person said no"}), http.StatusSeeOther)
	case s.provider != nil:
		s.sendToProvider(w, r, trip{Request: &q})
	default:
		who, err := s.grants.ofToken(r.Context(), r.PostFormValue("token"))
		if err != nil {
			s.ask(w, r, q, http.StatusUnauthorized, err.Error())
			return
		}
		s.grant(w, r, q, who)
	}
}

const startAgain = "this sign-in is too old, or was started in another browser or with cookies off; start it again"

// grant sends the browser back to the client, with a code.
func (s *Server) grant(w http.ResponseWriter, r *http.Request, q request, who identity) {
	lifetime := grantLifetime
	if q.Client == digest(dashboardID) {
		lifetime = dashboardLifetime
	}
	who.terms.Client, who.terms.Redirect, who.terms.Challenge = q.Client, q.Redirect, q.Challenge
	code, err := s.grants.make(r.Context(), who, access.Grant{Client: q.Name, Audience: q.Origin}, lifetime)
	if err != nil {
		q.refuse(w, http.StatusServiceUnavailable, s.grants.outage(err))
		return
	}
	http.Redirect(w, r, q.answer(url.Values{"code": {code}}), http.StatusSeeOther)
}

// answer returns the redirect URI with the parameters of a response.
func (q request) answer(params url.Values) string {
	params.Set("iss", q.Origin)
	if len(q.State) > 0 {
		params.Set("state", string(q.State))
	}
	if strings.Contains(q.Redirect, "?") {
		return q.Redirect + "&" + params.Encode()
	}
	return q.Redirect + "?" + params.Encode()
}

func (q request) failed(f *failure) string {
	return q.answer(url.Values{"error": {f.Code}, "error_description": {f.Description}})
}

// refuse tells the person why, and lets them tell the client.
func (q request) refuse(w http.ResponseWriter, status int, f *failure) {
	show(w, status, view{Title: "Cannot sign in", Problem: f.Description, Back: q.back(f)})
}

func (q request) back(f *failure) template.URL {
	return template.URL(q.failed(f)) //nolint:gosec // checkRedirect has passed it
}

// refuseUnasked answers a faulty request. Anyone can register any site, so a link that
// led there with no click would make the gateway an open redirector.
func (q request) refuseUnasked(w http.ResponseWriter, r *http.Request, f *failure) {
	if u, err := url.Parse(q.Redirect); err == nil && onLoopback(u) {
		http.Redirect(w, r, q.failed(f), http.StatusSeeOther)
		return
	}
	q.refuse(w, http.StatusBadRequest, f)
}
