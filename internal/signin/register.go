package signin

import (
	"context"
	"crypto/hmac"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolberth/toolberth/internal/seal"
)

// A registered client's ID is "tbi_<the client as JSON>.<tag>". Anyone may register, so
// nothing is stored.
const clientPrefix = "tbi_"

// clients finds a client by its ID.
type clients struct {
	key       *seal.Key
	documents *documents // nil if none is fetched
}

func (c clients) register(w http.ResponseWriter, r *http.Request, _ string) {
	// All else that a client may send is ignored, whatever its type.
	var asked struct {
		Name      string   `json:"client_name"`
		Redirects []string `json:"redirect_uris"`
		Scope     string   `json:"scope"`
	}
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		(&failure{"invalid_client_metadata", "the body must be a JSON object of at most 32 KiB, with a list in redirect_uris"}).send(w)
		return
	}
	made, err := newClient(asked.Name, asked.Redirects)
	if err != nil {
		(&failure{"invalid_redirect_uri", err.Error()}).send(w)
		return
	}
	plain, _ := json.Marshal(made) // plain data always encodes
	reply(w, http.StatusCreated, &oauthex.ClientRegistrationResponse{
		ClientID: c.id(base64.RawURLEncoding.EncodeToString(plain)), ClientIDIssuedAt: time.Now(),
		ClientRegistrationMetadata: oauthex.ClientRegistrationMetadata{
			ClientName: made.Name, RedirectURIs: made.Redirects, Scope: asked.Scope,
			TokenEndpointAuthMethod: noSecret, GrantTypes: grantTypes, ResponseTypes: responseTypes,
		},
	})
}

func (c clients) id(encoded string) string {
	return clientPrefix + encoded + "." + c.key.Sum("oauth client", encoded)
}

func (c clients) find(ctx context.Context, id, origin string) (client, error) {
	switch {
	case id == dashboardID:
		return client{"dashboard", []string{origin + "/"}}, nil
	case isDocument(id) && c.documents != nil:
		return c.documents.get(ctx, id)
	}
	var found client
	encoded, _, _ := strings.Cut(strings.TrimPrefix(id, clientPrefix), ".")
	plain, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !hmac.Equal([]byte(id), []byte(c.id(encoded))) || json.Unmarshal(plain, &found) != nil {
		return client{}, errors.New("it is not registered here; clear its saved login, so that it registers again")
	}
	return found, nil
}
