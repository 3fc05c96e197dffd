package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/time/rate"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// renewTimeout bounds a renewal, and storeTimeout the store's work around it.
	renewTimeout = 30 * time.Second
	storeTimeout = 30 * time.Second
	// storePause is the time between background tries of a failing store.
	storePause = time.Second
	// refusalPause is how long a token endpoint that said no is left alone.
	refusalPause = 30 * time.Second
	// A server that refuses tokens gets demandBurst new ones, then one each demandEvery.
	demandBurst = 3
	demandEvery = 5 * time.Second
)

// need is why the keeper runs. The zero value is a need for a usable token.
type need struct {
	// status is that of a refusal, which token and challenge belong to.
	status    int
	token     string
	challenge challenge
	// flush asks only that the grant be stored.
	flush bool
}

// keeper keeps a grant fresh and stored. It is used by one goroutine at a time.
type keeper struct {
	endpoint events.Endpoint
	settings events.OAuth
	hc       *http.Client
	store    Store
	// onNote, if set, is told each of the notes in noted.
	onNote func(string)
	noted  []string

	grant Grant
	// loaded is set once grant can be relied on, and unsaved while it is ahead
	// of the store.
	loaded, unsaved bool
	storeRetry      time.Time

	// failure is the answer to every renewal until retryAt.
	failure error
	retryAt time.Time
	backoff *backoff.ExponentialBackOff
	// demands limits renewals after a 401, and stepUps those for more scopes.
	demands, stepUps *rate.Limiter
}

// run meets a need. It returns the token to send; after a refusal, only one that
// is worth a retry.
func (k *keeper) run(ctx context.Context, n need) (token string, err error) {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout+storeTimeout)
	defer cancel()
	var acted bool
	var unreadable error
	storeErr := k.store.Update(ctx, func(data []byte) ([]byte, error) {
		var stored Grant
		if stored, unreadable = parseGrant(data); unreadable != nil {
			return nil, unreadable
		}
		k.reconcile(stored)
		if !n.flush {
			token, err = k.act(ctx, n)
		}
		acted = true
		if !k.unsaved {
			return nil, nil
		}
		next, encodeErr := k.grant.encode()
		if k.grant.ID == stored.ID { // a later state of the stored grant, not its replacement
			next = rawjson.KeepUnknown[Grant](data, next, nil)
		}
		return next, encodeErr
	})
	if storeErr == nil {
		k.unsaved, k.storeRetry = false, time.Time{}
		return token, err
	}
	k.storeRetry = time.Now().Add(storePause)
	switch {
	case unreadable != nil:
		return "", unreadable
	case n.flush:
		return "", &blip{error: fmt.Errorf("store the OAuth grant: %w", storeErr)}
	case acted:
		return token, err
	case k.grant.ClientCredentials:
		// Nothing rotates, so this needs no sole right.
		k.loaded = true
		return k.act(ctx, n)
	default:
		return "", &blip{error: fmt.Errorf("read the OAuth grant: %w", storeErr)}
	}
}

// reconcile takes the stored grant, unless the one in hand is a later state of it.
func (k *keeper) reconcile(stored Grant) {
	if !stored.fits(k.settings) {
		old := stored
		// A new secret or new scopes leave the client bound to its authorization server.
		stored = blankGrant(k.settings)
		if stored.ClientCredentials && old.ClientID == stored.ClientID {
			stored.Issuer = old.Issuer
		}
	}
	k.loaded = true
	k.unsaved = stored.ID == k.grant.ID && stored.Serial < k.grant.Serial
	if k.unsaved {
		return
	}
	if stored.ID != k.grant.ID || stored.AccessToken != k.grant.AccessToken {
		k.failure, k.retryAt, k.backoff, k.demands = nil, time.Time{}, nil, nil
	}
	k.grant = stored
}

func (k *keeper) act(ctx context.Context, n need) (string, error) {
	g := &k.grant
	switch {
	case n.status == 0 || g.AccessToken != n.token:
		return k.current(ctx)
	case n.challenge.insufficient:
		return k.stepUp(ctx, n.challenge)
	case n.status != http.StatusUnauthorized:
		return "", nil
	case !g.ClientCredentials && g.AccessToken == "":
		// A login cannot hear this challenge if the server makes it only for a call.
		k.want(n.challenge)
		return "", nil
	}
	if k.renewable() && !k.paused() && !allow(&k.demands) {
		return "", errors.New("the server refuses its OAuth tokens as soon as they are issued; check its URL and oauth settings")
	}
	if err := k.renew(ctx, n.challenge, true); err != nil {
		return "", err
	}
	return g.AccessToken, nil
}

// current returns the grant's token, renewed if it is time.
func (k *keeper) current(ctx context.Context) (string, error) {
	g := &k.grant
	if passed(g.renewAt()) || g.ClientCredentials && g.AccessToken == "" {
		if err := k.renew(ctx, challenge{}, false); err != nil && (g.AccessToken == "" || passed(g.usableUntil())) {
			return "", err
		}
	}
	return g.AccessToken, nil
}

func (k *keeper) renewable() bool { return k.grant.ClientCredentials || k.grant.RefreshToken != "" }

func (k *keeper) paused() bool { return time.Now().Before(k.retryAt) }

// renew replaces the token, unless the last try failed too recently.
func (k *keeper) renew(ctx context.Context, c challenge, refused bool) error {
	if !k.renewable() {
		return k.grant.endedError()
	}
	if k.paused() {
		return k.failure
	}
	k.failure = k.request(ctx, c, refused || k.failure != nil && !isBlip(k.failure))
	if b, ok := errors.AsType[*blip](k.failure); ok {
		if k.backoff == nil {
			k.backoff = backoff.NewExponentialBackOff(backoff.WithInitialInterval(250*time.Millisecond), backoff.WithMultiplier(2),
				backoff.WithRandomizationFactor(0.2), backoff.WithMaxInterval(15*time.Second), backoff.WithMaxElapsedTime(0))
		}
		k.retryAt = time.Now().Add(max(k.backoff.NextBackOff(), b.retryAfter))
		return k.failure
	}
	k.backoff = nil
	if k.failure != nil {
		k.retryAt = time.Now().Add(refusalPause)
	}
	return k.failure
}

func (k *keeper) request(ctx context.Context, c challenge, doubt bool) error {
	w, err := newWeb(k.endpoint, k.hc, k.note)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	serial := k.grant.Serial
	if k.grant.ClientCredentials {
		err = w.fetch(ctx, &k.grant, c, doubt)
	} else {
		err = w.refresh(ctx, &k.grant)
	}
	k.unsaved = k.unsaved || k.grant.Serial != serial
	return err
}

// stepUp handles a demand for more scopes. Its failure pauses nothing, because
// the token in hand is still good for other requests.
func (k *keeper) stepUp(ctx context.Context, c challenge) (string, error) {
	lacks := fmt.Sprintf("the OAuth token lacks a scope that the server wants (%.200q)", c.scope)
	switch g := &k.grant; {
	case len(union(g.Scopes, c.scopes())) == len(union(g.Scopes)):
		return "", errors.New(lacks + ", and asking for it did not help; check the account's rights")
	case len(k.settings.Scopes) > 0:
		return "", errors.New(lacks + "; add it to oauth.scopes")
	case !g.ClientCredentials:
		k.want(c)
		return "", errors.New(lacks + "; log in again to grant it")
	case k.paused():
		return "", k.failure
	case !allow(&k.stepUps):
		return "", errors.New(lacks + ", and more scopes were asked for too recently to ask again")
	}
	if err := k.request(ctx, c, false); err != nil {
		return "", err
	}
	return k.grant.AccessToken, nil
}

// want keeps what a challenge says for the next login.
func (k *keeper) want(c challenge) {
	g := &k.grant
	wanted, metadataURL := union(g.Wanted, c.scopes()), cmp.Or(c.metadataURL, g.MetadataURL)
	if len(wanted) > len(g.Wanted) || metadataURL != g.MetadataURL {
		g.Wanted, g.MetadataURL, k.unsaved = wanted, metadataURL, true
		g.Serial++
	}
}

func (k *keeper) note(text string) {
	if k.onNote != nil && !slices.Contains(k.noted, text) {
		k.noted = append(k.noted, text)
		k.onNote(text)
	}
}

// allow takes from a limiter that is made on first use, as most servers never need one.
func allow(limiter **rate.Limiter) bool {
	if *limiter == nil {
		*limiter = rate.NewLimiter(rate.Every(demandEvery), demandBurst)
	}
	return (*limiter).Allow()
}

// cache returns what requests may rely on, or nil if each must run the keeper.
func (k *keeper) cache() *cached {
	g := &k.grant
	if !k.loaded || g.ClientCredentials && g.AccessToken == "" {
		return nil
	}
	c := &cached{token: g.AccessToken, usableUntil: g.usableUntil(), unsaved: k.unsaved && g.RefreshToken != ""}
	if renewAt := g.renewAt(); c.unsaved {
		c.due = k.storeRetry
	} else if k.renewable() && !renewAt.IsZero() {
		c.due = later(renewAt, later(k.retryAt, k.storeRetry))
	}
	return c
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
