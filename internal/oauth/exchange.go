package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// denial is a refusal by the token endpoint. Its code is "" if it sent no OAuth error.
type denial struct {
	code, text string
	// ofResource says that the resource parameter was refused.
	ofResource bool
}

func (d *denial) Error() string { return d.text }

// ofClient reports whether it may be the client's authentication that was refused.
func (d *denial) ofClient() bool {
	return slices.Contains([]string{"", "invalid_client", "unauthorized_client", "invalid_request"}, d.code)
}

// exchange makes one request of g's token endpoint, and puts the token in g. x/oauth2
// is not used because it refuses replies that other clients read, such as one with a
// fraction in expires_in, or JSON that is labelled as text.
func (w *web) exchange(ctx context.Context, g *Grant, params url.Values) error {
	secret := w.settings.ClientSecret
	if g.Registered {
		secret = g.ClientSecret
	}
	form := maps.Clone(params)
	if resource := w.resourceOf(g); resource != "" {
		form.Set("resource", resource)
	}
	inForm := g.AuthMethod == authNone || g.AuthMethod == authPost
	if inForm {
		form.Set("client_id", g.ClientID)
	}
	if g.AuthMethod == authPost {
		form.Set("client_secret", secret)
	}
	w.failure = nil
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, cmp.Or(w.settings.TokenURL, g.TokenURL), strings.NewReader(form.Encode()))
	if err != nil {
		return errors.New("the token endpoint's URL is not valid")
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	if !inForm {
		req.SetBasicAuth(url.QueryEscape(g.ClientID), url.QueryEscape(secret))
	}
	resp, err := w.client.Do(req)
	if err != nil {
		return cmp.Or[error](w.failure, &blip{error: errors.New("the request to the token endpoint failed")})
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxMetadataBytes))
	if err != nil {
		return &blip{error: errors.New("the token endpoint's reply broke off")}
	}

	member := membersOf(body)
	if code, description := member("error"), member("error_description"); code != "" {
		said := w.quoteError(code, description, g.ClientSecret, g.RefreshToken, g.AccessToken, params.Get("code"), params.Get("code_verifier"))
		d := &denial{code, "the token endpoint answered " + said, refusesResource(code, description)}
		if code == "temporarily_unavailable" || code == "server_error" || code == "slow_down" {
			return &blip{error: errors.New(d.text)}
		}
		return d
	}
	if resp.StatusCode/100 != 2 {
		return &denial{text: fmt.Sprint("the token endpoint answered HTTP ", resp.StatusCode)}
	}
	return g.takeToken(member)
}

// membersOf reads a reply that is JSON or a form, whatever its content type says.
func membersOf(body []byte) func(name string) string {
	if gjson.ValidBytes(body) {
		return func(name string) string {
			if value := gjson.GetBytes(body, name); value.Type != gjson.False {
				return value.String()
			}
			return ""
		}
	}
	form, _ := url.ParseQuery(strings.TrimSpace(string(body))) // what is neither has no members
	return form.Get
}

func (g *Grant) takeToken(member func(name string) string) error {
	token := member("access_token")
	if token == "" {
		return &blip{error: errors.New("the token endpoint's reply holds no token")}
	}
	if strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		return errors.New("the token has characters that an HTTP header cannot carry")
	}
	g.AccessToken, g.RefreshToken = token, cmp.Or(member("refresh_token"), g.RefreshToken)
	g.Issued, g.Expiry = time.Now().UTC(), time.Time{}
	if seconds, err := strconv.ParseFloat(member("expires_in"), 64); err == nil && seconds != 0 && !math.IsNaN(seconds) {
		// A token that is expired from birth would be renewed for every request.
		g.Expiry = g.Issued.Add(time.Duration(min(max(seconds, 1), math.MaxInt32)) * time.Second)
	}
	g.Serial++
	return nil
}
