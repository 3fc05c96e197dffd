package oauth_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

func TestAServerWithoutOAuthCostsOneReadOfTheStore(t *testing.T) {
	t.Parallel()
	empty := &store{}
	s := oauth.NewSource(events.Endpoint{}, direct, empty)
	equal(t, "reads before the first request", empty.updates, 0)
	for range 100 {
		token, err := s.Token(t.Context())
		succeeds(t, err)
		equal(t, "token", token, "")
	}
	succeeds(t, s.Flush(t.Context()))
	equal(t, "reads", empty.updates, 1)
	if retry, err := s.Refused(t.Context(), "", http.StatusUnauthorized, nil); retry || err != nil || empty.grant != nil {
		t.Errorf("Refused = %v, %v, and stored %s", retry, err, empty.grant)
	}
}

func TestCallsContinueThroughExpiryAndChangesOfOwner(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		s := r.login(t)
		for round := range 6 {
			if round%2 == 1 {
				succeeds(t, s.Flush(t.Context()))
				s = r.source()
			}
			time.Sleep(time.Hour)
			r.ExpireAccessTokens()
			together(t, 16, func() error { return r.call(t, s) })
		}
		equal(t, "refreshes", r.Counts().Refreshes, 6)
		equal(t, "requests refused, with the login's probe", r.Counts().Refused, 1)
	})
}

func TestATokenIsRenewedAheadWithoutMakingACallerWait(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		s := r.login(t)
		first, _ := s.Token(t.Context())
		time.Sleep(time.Hour - 30*time.Second)
		during, _ := s.Token(t.Context())
		synctest.Wait()
		after, _ := s.Token(t.Context())
		if during != first || after == first || after != r.stored(t).AccessToken {
			t.Errorf("the tokens were %s, %s and %s", first, during, after)
		}
	})
}

func TestManyRefusalsOfOneTokenCauseOneRefresh(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		s := r.login(t)
		r.ExpireAccessTokens()
		together(t, 32, func() error { return r.call(t, s) })
		equal(t, "refreshes", r.Counts().Refreshes, 1)
	})
}

func TestACallerThatGivesUpLosesNoRotatedToken(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		r.login(t)
		time.Sleep(time.Hour)
		ctx, giveUp := context.WithCancel(t.Context())
		gone := make(chan struct{})
		slow := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			// The token has rotated, and the reply is still on its way.
			resp, err := direct.Transport.RoundTrip(req)
			giveUp()
			<-gone
			if err == nil && req.Context().Err() != nil {
				return nil, errors.Join(req.Context().Err(), resp.Body.Close())
			}
			return resp, err
		})}
		s := oauth.NewSource(r.endpoint, slow, r.store)
		if _, err := s.Token(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("the impatient caller got %v", err)
		}
		close(gone)
		succeeds(t, s.Flush(t.Context()))
		equal(t, "stored changes", r.stored(t).Serial, 2)
		r.ExpireAccessTokens()
		succeeds(t, r.call(t, r.source()))
	})
}

func TestARotatedTokenThatCouldNotBeStoredIsStoredLater(t *testing.T) {
	for name, later := range map[string]func(*testing.T, *rig, *oauth.Source){
		"by a call": func(t *testing.T, r *rig, s *oauth.Source) {
			time.Sleep(2 * time.Second)
			succeeds(t, r.call(t, s))
			synctest.Wait()
		},
		"by a flush": func(t *testing.T, _ *rig, s *oauth.Source) { succeeds(t, s.Flush(t.Context())) },
	} {
		t.Run(name, func(t *testing.T) {
			withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
				s := r.login(t)
				r.store.fail(false, true)
				for range 2 {
					time.Sleep(time.Hour)
					succeeds(t, r.call(t, s))
				}
				blips(t, s.Flush(t.Context()), "the store is down")
				r.store.fail(false, false)
				later(t, r, s)
				r.ExpireAccessTokens()
				succeeds(t, r.call(t, r.source()))
				equal(t, "refreshes", r.Counts().Refreshes, 3)
			})
		})
	}
}

func TestANewLoginWinsOverATokenThatCouldNotBeStored(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		s := r.login(t)
		r.store.fail(false, true)
		time.Sleep(time.Hour)
		succeeds(t, r.call(t, s))
		r.store.fail(false, false)
		r.login(t)
		fresh := r.stored(t).AccessToken
		succeeds(t, s.Flush(t.Context()))
		token, _ := s.Token(t.Context())
		equal(t, "token in use", token, fresh)
		equal(t, "stored token", r.stored(t).AccessToken, fresh)
	})
}

func TestWithoutTheStoreAValidTokenIsUsedButNeverRefreshed(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		s := r.login(t)
		succeeds(t, r.call(t, s))
		r.store.fail(true, true)
		time.Sleep(time.Hour - 30*time.Second)
		for range 10 {
			succeeds(t, r.call(t, s))
			synctest.Wait()
		}
		equal(t, "reads", r.store.updates, 2)
		time.Sleep(time.Minute)
		blips(t, r.call(t, s), "the store is down")
		blips(t, r.call(t, r.source()), "the store is down")
		equal(t, "refreshes", r.Counts().Refreshes, 0)
		r.store.fail(false, false)
		succeeds(t, r.call(t, s))
	})
}

func TestARevokedLoginIsTriedOnceAndANewOneIsPickedUp(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		s := r.login(t)
		r.RevokeAll()
		for range 5 {
			fails(t, r.call(t, s), "log in again")
			fails(t, r.call(t, r.source()), "invalid_grant")
			time.Sleep(time.Hour)
		}
		equal(t, "token requests, with the login's", r.Counts().TokenRequests, 2)
		r.login(t)
		succeeds(t, r.call(t, s))
	})
}

func TestALoginWithoutARefreshTokenEndsWithItsToken(t *testing.T) {
	withFakeTime(t, oauthtest.Options{NoRefresh: true}, func(t *testing.T, r *rig) {
		s := r.login(t)
		time.Sleep(time.Hour - 30*time.Second)
		succeeds(t, r.call(t, s))
		time.Sleep(time.Minute)
		fails(t, r.call(t, s), "no refresh token")
	})
}

func TestAFailingTokenEndpointIsABlipAndIsNotStormed(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		s := r.login(t)
		r.FailTokenRequests(http.StatusServiceUnavailable)
		time.Sleep(time.Hour - 30*time.Second)
		succeeds(t, r.call(t, s))
		time.Sleep(time.Minute)
		for range 600 {
			blips(t, r.call(t, s), "HTTP 503")
			time.Sleep(100 * time.Millisecond)
		}
		if n := r.Counts().TokenRequests; n > 14 {
			t.Errorf("%d token requests in a minute", n)
		}
		r.FailTokenRequests(0)
		time.Sleep(30 * time.Second)
		succeeds(t, r.call(t, s))
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		r.login(t)
		r.FailTokenRequests(http.StatusTooManyRequests)
		s := oauth.NewSource(r.endpoint, &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := direct.Transport.RoundTrip(req)
			if err == nil {
				resp.Header.Set("Retry-After", "120")
			}
			return resp, err
		})}, r.store)
		time.Sleep(time.Hour)
		blips(t, r.call(t, s), "HTTP 429")
		r.FailTokenRequests(0)
		time.Sleep(119 * time.Second)
		blips(t, r.call(t, s), "HTTP 429")
		time.Sleep(time.Second)
		succeeds(t, r.call(t, s))
	})
}

func TestAServerThatRefusesEveryTokenGetsOnlyAFew(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		s := r.login(t)
		var err error
		for range 50 {
			token, _ := s.Token(t.Context())
			_, err = s.Refused(t.Context(), token, http.StatusUnauthorized, nil)
		}
		fails(t, err, "as soon as they are issued")
		token, _ := s.Token(t.Context())
		time.Sleep(time.Minute)
		if retry, err := s.Refused(t.Context(), token, http.StatusForbidden, nil); retry || err != nil {
			t.Errorf("after a plain 403: %v, %v", retry, err)
		}
		equal(t, "refreshes", r.Counts().Refreshes, 3)
	})
}

func TestAScopeThatTheServerDemandsIsAskedForAtTheNextLogin(t *testing.T) {
	withFakeTime(t, oauthtest.Options{Metadata: map[string]any{"scopes_supported": []string{"offline_access"}}}, func(t *testing.T, r *rig) {
		s := r.login(t)
		fails(t, r.callPath(t, s, "/write"), `("write"); log in again`)
		succeeds(t, r.call(t, s))
		r.login(t)
		equal(t, "scopes", strings.Join(r.stored(t).Scopes, " "), "read offline_access write")
		succeeds(t, r.callPath(t, s, "/write"))
	})
}

func TestAGrantOfANewerFormatIsRefusedAndKept(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		const newer = `{"v":2,"serial":"of another type"}`
		r.store.grant = []byte(newer)
		fails(t, r.call(t, r.source()), "upgrade")
		fails(t, r.tryLogin(t), "upgrade")
		equal(t, "stored grant", string(r.store.grant), newer)

		r.store.grant = []byte("damaged")
		fails(t, r.call(t, r.source()), "damaged")
		succeeds(t, r.call(t, r.login(t)))
	})
}

func BenchmarkCachedToken(b *testing.B) {
	s := oauth.NewSource(events.Endpoint{}, direct, &store{grant: []byte(
		`{"v":1,"accessToken":"a","refreshToken":"r","issued":"2020-01-01T00:00:00Z","expiry":"2200-01-01T00:00:00Z"}`)})
	b.ReportAllocs()
	for ctx := b.Context(); b.Loop(); {
		if token, err := s.Token(ctx); token != "a" {
			b.Fatal(token, err)
		}
	}
}

func TestARefreshKeepsTheGrantsUnknownFields(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		r.login(t)
		before := r.stored(t)
		r.store.grant = append([]byte(`{"later":[1],`), r.store.grant[1:]...)
		r.ExpireAccessTokens()
		succeeds(t, r.call(t, r.source()))
		if r.stored(t).RefreshToken == before.RefreshToken || !strings.Contains(string(r.store.grant), `"later":[1]`) {
			t.Errorf("after a refresh the grant is %s", r.store.grant)
		}
	})
}
