package signin

import (
	_ "embed"
	"html/template"
	"net/http"
	"strings"
	"sync"
)

//go:embed page.html
var pageText string

var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageText)) })

// view is what a page shows. A part that is zero is left out.
type view struct {
	Title, Problem string
	// Consent is for a client's request, and Next for a visit to one of the gateway's pages.
	Consent *consentView
	Next    string
	// Provider is the identity provider's host.
	Provider string
	// Back leads to the client, with its error.
	Back template.URL
}

type consentView struct {
	// Publisher is the host of the client's metadata document, if it has one.
	Client, Publisher string
	// Redirect is where the code goes, and Destination its host or app.
	Redirect, Destination string
	Local                 bool
	// Request is the sealed request.
	Request string
}

func show(w http.ResponseWriter, status int, v view) {
	if v.Problem != "" {
		v.Problem = strings.ToUpper(v.Problem[:1]) + v.Problem[1:] + "."
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = pageTemplate().Execute(w, v) // the browser has gone
}

func showProblem(w http.ResponseWriter, status int, problem string) {
	show(w, status, view{Title: "Cannot sign in", Problem: problem})
}

// page keeps scripts out of a page, the page out of frames and caches, and other sites from
// posting to it. Forms are not limited, since browsers apply that to their redirects too.
func (s *Server) page(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	if s.url != "" { // a proxy may pass on another Host
		_ = protection.AddTrustedOrigin(string(s.url)) // it has been checked
	}
	guarded := protection.Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'")
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		h.Del("Access-Control-Allow-Origin") // an origin that may call /mcp may not read these
		guarded.ServeHTTP(w, r)
	})
}
