package access

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestStoreHoldsNoBearerToken(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	id, bearer := f.create(alice())
	value := must(f.store.State.Latest(t.Context(), keyPrefix+id)).Value
	random := bearer[len(bearerPrefix)+len(id)+1:][:2*randomBytes]
	if plain := must(f.key.Open(value, "token", id)); bytes.Contains(plain, []byte(random)) || bytes.Contains(value, []byte("alice")) {
		t.Errorf("the store discloses the token: %s", plain)
	}
}

func TestCreateRefusesBadDescriptions(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	for want, token := range map[string]Token{
		`"bus" is reserved`:   {Caller: "bus", Tenant: "acme", Role: Call},
		`"Local" is reserved`: {Caller: "Local", Tenant: "acme", Role: Call},
		"caller: ":            {Tenant: "acme", Role: Call},
		"tenant: ":            {Caller: "alice", Role: Call},
		`no role "root"`:      {Caller: "alice", Tenant: "acme", Role: "root"},
		"empty glob":          {Caller: "alice", Tenant: "acme", Role: Call, Tools: []string{""}},
	} {
		if _, _, err := Create(t.Context(), f.store, f.key, token); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, _, err := Create(t.Context(), f.store, newKey(), alice()); !errors.Is(err, store.ErrWrongKey) {
		t.Errorf("with another key: %v", err)
	}
	if tokens := must(List(t.Context(), f.store, f.key, "")); len(tokens) != 0 {
		t.Errorf("stored %+v", tokens)
	}
}

func TestListAndRevokeKeepToTheTenant(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	id, _ := f.create(alice())
	other, _ := f.create(Token{Caller: "bob", Tenant: "other", Role: Call})
	for _, missing := range []string{other, "000000000000", ">", ""} {
		if _, err := Revoke(t.Context(), f.store, f.key, "acme", missing); !errors.Is(err, ErrNoToken) {
			t.Errorf("revoking %q: %v", missing, err)
		}
	}
	first := must(Revoke(t.Context(), f.store, f.key, "acme", id))
	if again := must(Revoke(t.Context(), f.store, f.key, "acme", id)); !again.Revoked.Equal(first.Revoked) {
		t.Error("revoking again moved the time")
	}
	all := must(List(t.Context(), f.store, f.key, ""))
	if len(all) != 2 || all[0].State(time.Now()) != Revoked || all[1].State(time.Now()) != Active {
		t.Errorf("all tokens: %+v", all)
	}
	if own := must(List(t.Context(), f.store, f.key, "acme")); len(own) != 1 || own[0].ID != id {
		t.Errorf("the tenant's tokens: %+v", own)
	}
}

func TestRateText(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]Rate{"10/s": {10, time.Second}, "600/m": {600, time.Minute}, "1/h": {1, time.Hour}, "5/10s": {5, 10 * time.Second}} {
		var got Rate
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want || got.String() != text {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "10", "0/s", "-1/s", "1.5/s", "1/0s", "1/-1s", "1/day", "/s"} {
		if new(Rate).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was taken for a rate", text)
		}
	}
}

func TestFirstTokenOutlivesAWipeButNotARevocation(t *testing.T) {
	t.Parallel()
	f, dir := newFleet(t), t.TempDir()
	path := filepath.Join(dir, FirstFile)
	restart := func(old *Directory) (*Directory, string) {
		old.Close()
		d := f.open()
		return d, must(KeepFirst(t.Context(), d, dir))
	}
	d, bearer := restart(f.open())
	c := must(f.open().Authenticate(t.Context(), bearer))
	if c.Tenant != events.DefaultTenant || !c.May(SeeWithheld, Target{}) {
		t.Errorf("the first token is %+v", c)
	}
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file's mode is %v", mode)
	}

	f.nats.Wipe()
	f.provision()
	waittest.Until(t, "the token is back in the store", func() bool {
		tokens, _ := List(t.Context(), f.store, f.key, "")
		return len(tokens) == 1 && tokens[0].ID == c.ID
	})
	d, again := restart(d)
	if again != bearer {
		t.Errorf("a restart changed the token")
	}

	f.revoke(c.Tenant, c.ID)
	waittest.Until(t, "the file is emptied", func() bool { return len(must(os.ReadFile(path))) == 0 })
	f.nats.Wipe()
	f.provision()
	d, again = restart(d)
	if got, err := d.Authenticate(t.Context(), bearer); again != "" || err == nil {
		t.Errorf("the revoked token came back: %q, %+v", again, got)
	}

	must(0, os.Remove(path))
	if _, again = restart(d); again == "" || again == bearer {
		t.Errorf("deleting the file gave %q, want a new token", again)
	}
}

func TestFirstTokenRevokedWhileStoppedStaysRevoked(t *testing.T) {
	t.Parallel()
	f, dir := newFleet(t), t.TempDir()
	d := f.open()
	bearer := must(KeepFirst(t.Context(), d, dir))
	d.Close()
	f.revoke(events.DefaultTenant, IDOf(bearer))
	if again := must(KeepFirst(t.Context(), f.open(), dir)); again != "" {
		t.Errorf("got %q", again)
	}
}

func TestForeignFirstTokenFileIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, FirstFile)
	must(0, os.WriteFile(path, []byte("hunter2"), 0o600))
	_, err := KeepFirst(t.Context(), newFleet(t).open(), dir)
	if err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "hunter2") || string(must(os.ReadFile(path))) != "hunter2" {
		t.Errorf("got %v", err)
	}
}
