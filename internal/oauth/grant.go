// Package oauth gets and renews the tokens that an MCP server asks for, as the
// MCP authorization specification describes. [Login] makes a grant with a
// person's help, and a [Source] keeps it alive, or works from client credentials.
//
// The go-sdk's own handlers are not used because they keep their state in memory
// and log in from inside a request. Here one process logs in, another refreshes,
// and a third may take over.
package oauth

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
)

// grantFormat is the format of a stored grant, which it carries as "v".
const grantFormat = 1

// maxScopes bounds the scopes that a server's challenges can pile up in a grant.
const maxScopes = 200

// Grant is all that is needed to use and renew a server's token. Its JSON holds
// secrets, so the caller seals it.
type Grant struct {
	Format int `json:"v"`
	// ID is new for each login, and Serial rises with each change after it.
	// Together they tell a stored grant that is behind from one that replaces.
	ID     string `json:"id,omitempty"`
	Serial uint64 `json:"serial"`
	// ClientCredentials marks a grant that needed no login. Its ID is a digest of
	// the settings that it came from.
	ClientCredentials bool `json:"clientCredentials,omitempty"`

	Issuer   string `json:"issuer,omitempty"`
	Resource string `json:"resource,omitempty"`
	// NoResource says that the authority refuses to be told the resource.
	NoResource bool `json:"noResource,omitempty"`
	// MetadataURL is where the server's challenge said that its metadata is.
	MetadataURL string `json:"metadataUrl,omitempty"`
	TokenURL    string `json:"tokenUrl,omitempty"`
	ClientID    string `json:"clientId,omitempty"`
	// Registered marks a client from dynamic registration. Only such a client's
	// secret is kept here: a configured one can change without a new login.
	Registered   bool   `json:"registered,omitempty"`
	ClientSecret string `json:"clientSecret,omitempty"`
	// AuthMethod is how the client authenticates, by its name in RFC 7591. With
	// none named, both ways to send a secret are tried.
	AuthMethod string `json:"authMethod,omitempty"`

	AccessToken  string    `json:"accessToken,omitempty"`
	RefreshToken string    `json:"refreshToken,omitempty"`
	Issued       time.Time `json:"issued,omitzero"`
	Expiry       time.Time `json:"expiry,omitzero"`
	// Ended says why the refresh token was given up.
	Ended string `json:"ended,omitempty"`

	// Scopes were asked for. Wanted are those that the server has demanded since.
	Scopes []string `json:"scopes,omitempty"`
	Wanted []string `json:"wanted,omitempty"`
}

var errNewerGrant = errors.New("the stored OAuth grant was written by a newer toolberth; upgrade this one")

// parseGrant reads a stored grant. Nil gives the zero Grant.
func parseGrant(data []byte) (Grant, error) {
	var g Grant
	if data == nil {
		return g, nil
	}
	err := json.Unmarshal(data, &g)
	if g.Format > grantFormat {
		return Grant{}, errNewerGrant
	}
	if err != nil || g.Format < 1 {
		return Grant{}, errors.New("the stored OAuth grant is damaged; log in again")
	}
	return g, nil
}

func (g Grant) encode() ([]byte, error) {
	g.Format = grantFormat
	return json.Marshal(g)
}

// blankGrant returns the grant of a server that has no token yet.
func blankGrant(settings events.OAuth) Grant {
	if !settings.ClientCredentials {
		return Grant{}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", append([]string{settings.ClientID, settings.ClientSecret, settings.TokenURL}, settings.Scopes...)))
	return Grant{ID: hex.EncodeToString(sum[:]), ClientCredentials: true, ClientID: settings.ClientID}
}

// fits reports whether the grant belongs to the client that is now configured.
func (g Grant) fits(settings events.OAuth) bool {
	switch {
	case g.ClientCredentials || settings.ClientCredentials:
		return g.ID == blankGrant(settings).ID
	case g.Registered:
		return settings.ClientID == "" || isDocumentURL(settings)
	default:
		return g.ClientID == "" || g.ClientID == settings.ClientID
	}
}

// before returns the time ahead of the expiry by a share of the token's life, or
// by most if that is less. It is zero for a token that names no expiry.
func (g Grant) before(share, most time.Duration) time.Time {
	if g.Expiry.IsZero() {
		return time.Time{}
	}
	return g.Expiry.Add(-min(g.Expiry.Sub(g.Issued)/share, most))
}

// renewAt is when to fetch the next token.
func (g Grant) renewAt() time.Time { return g.before(4, time.Minute) }

// usableUntil leaves a request time to arrive before the token expires.
func (g Grant) usableUntil() time.Time { return g.before(10, 5*time.Second) }

// passed reports whether t, which is zero for never, has come.
func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// union returns the scopes of all the lists, each once, in order.
func union(lists ...[]string) []string {
	var all []string
	for _, scope := range slices.Concat(lists...) {
		if len(all) < maxScopes && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

func settingsOf(e events.Endpoint) events.OAuth {
	if e.OAuth == nil {
		return events.OAuth{}
	}
	return *e.OAuth
}
