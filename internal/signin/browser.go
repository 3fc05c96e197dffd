package signin

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/seal"
)

// stepLifetime is how long a person has for one page, the provider's included.
const stepLifetime = 15 * time.Minute

// browser leaves sealed values with a person's browser, in forms and cookies.
type browser struct {
	key *seal.Key
	url access.PublicURL
}

type envelope struct {
	Expires time.Time       `json:"expires"`
	Value   json.RawMessage `json:"value"`
}

// seal returns a text that opens for a while, with the same purpose and owner.
func (b browser) seal(value any, purpose, owner string) string {
	inner, _ := json.Marshal(value) // plain data always encodes
	plain, _ := json.Marshal(envelope{time.Now().Add(stepLifetime), inner})
	return base64.RawURLEncoding.EncodeToString(b.key.Seal(plain, "sign-in 1", purpose, owner))
}

func (b browser) open(text string, into any, purpose, owner string) bool {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return false
	}
	var e envelope
	plain, err := b.key.Open(sealed, "sign-in 1", purpose, owner)
	return err == nil && json.Unmarshal(plain, &e) == nil && time.Now().Before(e.Expires) && json.Unmarshal(e.Value, into) == nil
}

// cookie returns one with no value. Over HTTPS its name keeps other hosts of the domain from setting it.
func (b browser) cookie(r *http.Request, name string) *http.Cookie {
	c := &http.Cookie{ //nolint:gosec // Secure wherever there is TLS
		Name: "toolberth-" + name, Path: "/", MaxAge: int(stepLifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(string(b.url), "https:"),
	}
	if c.Secure {
		c.Name = "__Host-" + c.Name
	}
	return c
}

// set stores a cookie, or with "" deletes it.
func (b browser) set(w http.ResponseWriter, r *http.Request, name, value string) {
	c := b.cookie(r, name) //nolint:gosec // it is Secure wherever the address is HTTPS
	c.Value = value
	if value == "" {
		c.MaxAge = -1
	}
	http.SetCookie(w, c)
}

func (b browser) get(r *http.Request, name string) string {
	c, err := r.Cookie(b.cookie(r, name).Name)
	if err != nil {
		return ""
	}
	return c.Value
}

const idCookie = "browser"

// identify returns a random name for the browser, to which a form is bound. Several tabs share it.
func (b browser) identify(w http.ResponseWriter, r *http.Request) string {
	id := b.get(r, idCookie)
	if id == "" {
		id = rand.Text()
	}
	b.set(w, r, idCookie, id)
	return id
}
