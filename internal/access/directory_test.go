package access

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/time/rate"

	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// deaf returns a directory that follows nothing, like one whose follower is behind.
func (f *fleet) deaf() *Directory {
	return &Directory{
		store: must(store.New(f.nats.Connect(), "")), key: f.key, ctx: f.Context(),
		tokens: map[string]*known{}, mortal: map[string]*known{}, locals: map[string]*Caller{},
		misses: rate.NewLimiter(0, missesPerSecond),
	}
}

func TestTokenAndAssertionGiveTheSameCaller(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	id, bearer := f.create(Token{Caller: "alice", Tenant: "acme", Role: Read, Servers: []string{"git*"}, Tools: []string{}})
	gateway, worker := f.open(), f.open()

	c := must(gateway.Authenticate(t.Context(), bearer))
	want := &Caller{ID: id, Name: "alice", Tenant: "acme", Role: Read, Servers: []string{"git*"}, Tools: []string{}}
	for _, credential := range []string{bearer, c.Assertion()} {
		if diff := cmp.Diff(want, must(worker.Verify(t.Context(), "acme", credential)), cmpopts.IgnoreUnexported(Caller{})); diff != "" {
			t.Error(diff)
		}
	}
	if !c.May(See, Server("github")) || c.May(See, Server("jira")) || c.May(See, Tool("github", "search")) || c.May(Use, Target{}) || !c.May(See, Target{}) {
		t.Errorf("%+v does not keep to its globs and role", c)
	}
	if IsAssertion(bearer) || !IsAssertion(c.Assertion()) {
		t.Error("IsAssertion confuses the two")
	}
	if got := must(worker.Verify(t.Context(), "acme", gateway.Local("acme").Assertion())); got.Name != LocalName || !got.May(SeeWithheld, Target{}) || got.Done() != nil {
		t.Errorf("the local caller is %+v", got)
	}
	if got := must(worker.Verify(t.Context(), "acme", "")); got.Name != BusName || got.Tenant != "acme" {
		t.Errorf("the caller with no token is %+v", got)
	}
}

func TestBadCredentialsAllGetOneRefusal(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	id, bearer := f.create(alice())
	_, expired := f.create(Token{Caller: "old", Tenant: "acme", Role: Admin, Expires: time.Now().Add(-time.Second)})
	revokedID, revoked := f.create(alice())
	f.revoke("acme", revokedID)
	otherID, other := f.create(Token{Caller: "alice", Tenant: "other", Role: Admin})
	d := f.open()

	sameID := bearerPrefix + id + "_" + strings.Repeat("0", 2*randomBytes)
	for name, credential := range map[string]string{
		"expired": expired, "revoked": revoked, "another tenant's": other,
		"cut short": bearer[:len(bearer)-1], "too long": bearer + "0", "only an ID": id, "only a prefix": assertionPrefix,
		"another secret under the ID":       sameID + bearerTag(f.key, sameID),
		"never stored":                      newBearer(f.key),
		"another fleet's":                   newBearer(newKey()),
		"assertion of an expired token":     assertion(f.key, "acme", bearerID(expired)),
		"assertion of a revoked token":      assertion(f.key, "acme", revokedID),
		"another tenant's assertion":        assertion(f.key, "other", otherID),
		"assertion under another key":       assertion(newKey(), "acme", id),
		"another tenant's local caller":     d.Local("other").Assertion(),
		"local caller under another key":    assertion(newKey(), "acme", LocalName),
		"assertion with a subject as an ID": assertionPrefix + ">_x",
	} {
		c, err := d.Verify(t.Context(), "acme", credential)
		refused(t, name, c, err)
	}
	for _, credential := range []string{"", assertion(f.key, "acme", id), d.Local("acme").Assertion()} {
		c, err := d.Authenticate(t.Context(), credential)
		refused(t, "authenticating "+credential, c, err)
	}
}

func TestTokenMadeAMomentAgoWorks(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	d, worker := f.deaf(), f.deaf()
	_, bearer := f.create(alice())
	c := must(d.Authenticate(t.Context(), bearer))
	must(worker.Verify(t.Context(), "acme", c.Assertion()))

	// Nothing would tell this directory of a deletion, so the token must lapse.
	if d.sweepOnce(time.Now()); ended(c)() {
		t.Fatal("the token ended at once")
	}
	if d.sweepOnce(time.Now().Add(2 * confirmWithin)); !ended(c)() {
		t.Error("a token that the follower never saw lives on")
	}
}

func TestUnknownTokensCannotFloodTheStore(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	d, stranger := f.deaf(), newKey()
	try := func(credential func() string) (requests uint64) {
		before := d.store.Conn.Stats().OutMsgs
		for range 4 * missesPerSecond {
			c, err := d.Verify(t.Context(), "acme", credential())
			refused(t, "an unknown token", c, err)
		}
		return d.store.Conn.Stats().OutMsgs - before
	}
	if n := try(func() string { return newBearer(stranger) }); n != 0 {
		t.Errorf("made-up tokens caused %d requests", n)
	}
	if n := try(func() string { return assertion(stranger, "acme", bearerID(newBearer(stranger))) }); n != 0 {
		t.Errorf("made-up assertions caused %d requests", n)
	}
	if n := try(func() string { return newBearer(f.key) }); n != missesPerSecond {
		t.Errorf("tokens that the store has lost caused %d requests, want %d", n, missesPerSecond)
	}
}

func TestDoneClosesWhenATokenEnds(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	d := f.open()
	_, bystander := f.create(alice())
	for name, end := range map[string]func(id string){
		"revoked": func(id string) { f.revoke("acme", id) },
		"deleted": func(id string) {
			must(f.store.State.Update(t.Context(), keyPrefix+id, nil, func([]byte) ([]byte, error) { return nil, nil }))
		},
		"overwritten": func(id string) { must(0, f.store.State.Put(t.Context(), keyPrefix+id, []byte("junk"))) },
	} {
		id, bearer := f.create(alice())
		waittest.Until(t, "the follower has the token", func() bool { return d.lookUp(id) != nil })
		c := must(d.Authenticate(t.Context(), bearer))
		end(id)
		waittest.Until(t, "a token that was "+name+" ends", ended(c))
		got, err := d.Verify(t.Context(), "acme", c.Assertion())
		refused(t, name, got, err)
	}
	if ended(must(d.Authenticate(t.Context(), bystander)))() {
		t.Error("another token of the caller ended too")
	}
}

func TestDoneClosesAtExpiry(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	token := alice()
	token.Expires = time.Now().Add(time.Hour)
	_, bearer := f.create(token)
	d := f.open()
	c := must(d.Authenticate(t.Context(), bearer))
	if d.sweepOnce(token.Expires.Add(-time.Millisecond)); ended(c)() {
		t.Fatal("the token ended early")
	}
	if d.sweepOnce(token.Expires); !ended(c)() {
		t.Fatal("the token outlived its expiry")
	}

	token.Expires = time.Now().Add(sweepInterval)
	id, _ := f.create(token)
	waittest.Until(t, "the sweep ends a token by itself", func() bool { k := d.lookUp(id); return k != nil && ended(k.caller)() })
}

func TestWritingToTheBucketMakesNoToken(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	d := f.open()
	put := func(id string, value []byte) { must(0, f.store.State.Put(t.Context(), keyPrefix+id, value)) }
	forge := func(encode func(stored) []byte) string {
		bearer := newBearer(f.key)
		sum := hash(bearer)
		s := stored{Format: format, Token: alice(), Hash: sum[:]}
		s.ID = bearerID(bearer)
		put(s.ID, encode(s))
		return bearer
	}
	id, replayed := f.create(alice())
	old := must(f.store.State.Latest(t.Context(), keyPrefix+id)).Value
	c := must(d.Authenticate(t.Context(), replayed))
	f.revoke("acme", id)
	waittest.Until(t, "the token ends", ended(c))
	put(id, old)

	forged := map[string]string{
		"written back after revoking": replayed,
		"not sealed":                  forge(func(s stored) []byte { return must(json.Marshal(s)) }),
		"under another key":           forge(func(s stored) []byte { return must(s.seal(newKey())) }),
		"sealed for another ID":       forge(func(s stored) []byte { return f.key.Seal(must(json.Marshal(s)), "token", id) }),
		"of a newer format":           forge(func(s stored) []byte { s.Format++; return must(s.seal(f.key)) }),
	}
	control := forge(func(s stored) []byte { return must(s.seal(f.key)) })
	waittest.Until(t, "the follower has caught up", func() bool { return d.lookUp(bearerID(control)) != nil })
	must(d.Authenticate(t.Context(), control))
	for name, bearer := range forged {
		c, err := d.Authenticate(t.Context(), bearer)
		refused(t, name, c, err)
	}
	tokens, err := List(t.Context(), f.store, f.key, "acme")
	if len(tokens) != 2 || !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("List gave %d tokens and %v; want the two readable ones and an error", len(tokens), err)
	}
}

func TestTokensWorkThroughAnOutageAndAreRevokedAfterIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	id, bearer := f.create(alice())
	proxy := f.nats.Proxy()
	d := must(Open(t.Context(), must(store.New(proxy.Connect(), "")), f.key, nil))
	defer d.Close()
	proxy.Cut()
	f.revoke("acme", id)
	c := must(d.Authenticate(t.Context(), bearer))
	proxy.Restore()
	waittest.Until(t, "the revocation arrives", ended(c))
}

func TestOpenNeedsAStoreAndCloseEndsCallers(t *testing.T) {
	t.Parallel()
	if _, err := Open(t.Context(), must(store.New(natstest.Start(t).Connect(), "")), newKey(), nil); !errors.Is(err, store.ErrNoStore) {
		t.Errorf("Open on an empty server: %v", err)
	}
	f := newFleet(t)
	_, bearer := f.create(alice())
	d := f.open()
	c := must(d.Authenticate(t.Context(), bearer))
	d.Close()
	got, err := d.Authenticate(t.Context(), bearer)
	if refused(t, "after Close", got, err); !ended(c)() {
		t.Error("a caller outlived its directory")
	}
}

func TestRateLimitIsPerToken(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	token := alice()
	token.Rate = Rate{3, time.Hour}
	_, first := f.create(token)
	_, second := f.create(token)
	d := f.open()
	for i := range 6 {
		wait, ok := time.Duration(0), true
		if refusal := must(d.Authenticate(t.Context(), first)).Charge(); refusal != nil {
			wait, ok = refusal.RetryAfter.Std(), false
		}
		if ok != (i < 3) || ok && wait != 0 || !ok && (wait < 15*time.Minute || wait > 20*time.Minute+time.Second) {
			t.Errorf("request %d: %v, %v", i, wait, ok)
		}
	}
	if must(d.Authenticate(t.Context(), second)).Charge() != nil {
		t.Error("one token used up another's limit")
	}
}

func BenchmarkVerify(b *testing.B) {
	f := newFleet(b)
	_, bearer := f.create(alice())
	d := f.open()
	for name, credential := range map[string]string{"token": bearer, "assertion": must(d.Authenticate(b.Context(), bearer)).Assertion()} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				must(d.Verify(ctx, "acme", credential))
			}
		})
	}
}
