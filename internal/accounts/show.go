package accounts

import (
	_ "embed"
	"errors"
	"html/template"
	"net/http"
	"sync"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

//go:embed pages.html
var pagesHTML string

var templates = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pagesHTML)) })

// page is what a template shows.
type page struct {
	// Who is signed in, For is their addressee, and Here is where signing out comes back to.
	Who, For, Here string

	Accounts []admin.Account
	// Connected names the server that has just been connected.
	Connected string
	Account   admin.Account
	Failure   string
}

func show(w http.ResponseWriter, r *http.Request, status int, name string, p page) {
	caller := access.From(r.Context())
	p.Who, p.For, p.Here = caller.Shown(), registry.Addressee(caller.Tenant, caller.Name), Path
	if r.URL.Path == registry.ConnectPath {
		p.Here = r.URL.RequestURI()
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = templates().ExecuteTemplate(w, name, p) // only the browser's leaving fails it
}

func showFailure(w http.ResponseWriter, r *http.Request, err error) {
	failure, ok := errors.AsType[*events.Error](err)
	if !ok {
		failure = events.Errorf(events.Unavailable, "%v", err)
	}
	show(w, r, rpc.Status(failure.Code), "failure", page{Failure: failure.Message})
}
