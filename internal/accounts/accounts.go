// Package accounts is the gateway's pages on which people connect their own accounts to
// servers with personal credentials, and end those connections. It translates: what may be
// done is decided by [admin.Accounts], for whoever is signed in.
package accounts

import (
	"context"
	"encoding/base64"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Path is the page of a person's connections. The other pages are under it.
const Path = registry.ConnectionsPath

const (
	callbackPath = Path + "/callback"
	maxFormBytes = 64 << 10
	// maxTicketBytes is what a cookie has room for beside its name.
	maxTicketBytes = 4000
	timeout        = time.Minute
)

// Options configure the pages.
type Options struct {
	Store  *store.Store
	Key    *seal.Key
	Public access.PublicURL
	Web    admin.WebClient
	Logger *slog.Logger
}

type pages struct{ Options }

// New returns the pages. They must be behind a guard that puts the person in the request's
// context, and refuses forms from other origins.
func New(o Options) http.Handler {
	p, mux := pages{o}, http.NewServeMux()
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, admin.Accounts) error{
		"GET " + Path:                 p.list,
		"GET " + registry.ConnectPath: addressed(p.offer),
		"POST " + Path + "/key":       addressed(p.saveKeys),
		"POST " + Path + "/login":     addressed(p.beginLogin),
		"POST " + Path + "/end":       addressed(p.end),
		"GET " + callbackPath:         p.finishLogin,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), timeout)
			defer cancel()
			r = r.WithContext(ctx)
			r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
			if r.ParseForm() != nil {
				showFailure(w, r, events.Errorf(events.BadRequest, "the form cannot be read, or is over %d bytes long", maxFormBytes))
			} else if err := handle(w, r, admin.NewAccounts(access.From(ctx), o.Store, o.Key, o.Web, o.Logger)); err != nil {
				showFailure(w, r, err)
			}
		})
	}
	return mux
}

// addressed serves a link or a form about one server only to the person whom it was made for.
// Forms are checked too, since the browser may have been signed in anew in another tab.
func addressed(next func(http.ResponseWriter, *http.Request, admin.Accounts, string) error) func(http.ResponseWriter, *http.Request, admin.Accounts) error {
	return func(w http.ResponseWriter, r *http.Request, own admin.Accounts) error {
		if caller := access.From(r.Context()); r.Form.Get("for") != registry.Addressee(caller.Tenant, caller.Name) {
			return events.Errorf(events.Denied, "this link was made for someone else; if it is yours, sign out and sign in as you do in your client")
		}
		return next(w, r, own, r.Form.Get("server"))
	}
}

func (p pages) list(w http.ResponseWriter, r *http.Request, own admin.Accounts) error {
	all, err := own.List(r.Context())
	if err == nil {
		show(w, r, http.StatusOK, "list", page{Accounts: all, Connected: r.Form.Get("connected")})
	}
	return err
}

func (p pages) offer(w http.ResponseWriter, r *http.Request, own admin.Accounts, server string) error {
	account, err := own.Get(r.Context(), server)
	if err == nil {
		show(w, r, http.StatusOK, "connect", page{Account: account})
	}
	return err
}

func (p pages) saveKeys(w http.ResponseWriter, r *http.Request, own admin.Accounts, server string) error {
	err := own.SaveKeys(r.Context(), server, func(name string) string { return r.PostForm.Get("key:" + name) })
	if err == nil {
		showConnected(w, r, server)
	}
	return err
}

func (p pages) end(w http.ResponseWriter, r *http.Request, own admin.Accounts, server string) error {
	err := own.End(r.Context(), server)
	if err == nil {
		http.Redirect(w, r, Path, http.StatusSeeOther)
	}
	return err
}

func (p pages) beginLogin(w http.ResponseWriter, r *http.Request, own admin.Accounts, server string) error {
	origin := p.Public.Of(r)
	if origin == "" {
		return events.Errorf(events.Unavailable, "a login needs the gateway's address: its operator must start it with --public-url")
	}
	departure, err := own.BeginLogin(r.Context(), server, origin+callbackPath)
	if err != nil {
		return err
	}
	return p.depart(w, r, departure)
}

// depart binds a login to this browser, and sends it to the provider.
func (p pages) depart(w http.ResponseWriter, r *http.Request, d admin.Departure) error {
	cookie := p.ticketCookie(r, d.State) //nolint:gosec // it is Secure wherever the address is HTTPS
	cookie.Value, cookie.MaxAge = base64.RawURLEncoding.EncodeToString(d.Ticket), int(admin.LoginTime.Seconds())
	if len(cookie.Value) > maxTicketBytes {
		return events.Errorf(events.TooLarge, "the provider's client and scopes are too long for a browser to keep; an operator can run `toolberth login --caller` for you")
	}
	http.SetCookie(w, cookie)
	http.Redirect(w, r, d.Address, http.StatusSeeOther)
	return nil
}

func (p pages) finishLogin(w http.ResponseWriter, r *http.Request, own admin.Accounts) error {
	var ticket []byte
	spent := p.ticketCookie(r, r.Form.Get("state"))
	if cookie, err := r.Cookie(spent.Name); err == nil {
		ticket, _ = base64.RawURLEncoding.DecodeString(cookie.Value) // or it does not open
		http.SetCookie(w, spent)
	}
	server, again, err := own.FinishLogin(r.Context(), ticket, r.Form)
	switch {
	case err != nil:
		return err
	case again != nil:
		return p.depart(w, r, *again)
	}
	showConnected(w, r, server)
	return nil
}

// ticketCookie returns the cookie of one login, as it is to delete it. Lax lets it come back
// with the provider's redirect.
func (p pages) ticketCookie(r *http.Request, state string) *http.Cookie {
	return &http.Cookie{ //nolint:gosec // Secure wherever the gateway has TLS
		Name: "toolberth_login_" + state[:min(len(state), 8)], Path: callbackPath, MaxAge: -1,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(p.Public.Of(r), "https:"),
	}
}

func showConnected(w http.ResponseWriter, r *http.Request, server string) {
	http.Redirect(w, r, Path+"?"+url.Values{"connected": {server}}.Encode(), http.StatusSeeOther)
}
