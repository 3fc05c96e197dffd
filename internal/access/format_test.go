package access

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/store"
)

func (f *fleet) storedJSON(id string) string {
	return string(must(f.key.Open(must(f.store.State.Latest(f.Context(), keyPrefix+id)).Value, "token", id)))
}

func TestOnlyATokenThatTheFirstReleaseEnforcesHasItsFormat(t *testing.T) {
	t.Parallel()
	f, token := newFleet(t), alice()
	token.Servers, token.Tools, token.Rate, token.Expires = []string{"s"}, []string{"t"}, Rate{1, time.Second}, time.Now().Add(time.Hour)
	id, _ := f.create(token)
	plain := f.storedJSON(id)
	if got := gjson.Get(plain, "v").Int(); got != 1 {
		t.Errorf("%s has format %d", plain, got)
	}
	if got := formatOf([]byte(`{"networks":[],` + plain[1:])); got != 2 {
		t.Errorf("a token with a new limit gets format %d", got)
	}
}

func TestATokenWithAnUnknownFieldIsRefusedAndCanBeRevoked(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	for _, version := range []string{`"v":1`, `"v":2`} {
		id, bearer := f.create(alice())
		later := strings.Replace(f.storedJSON(id), `"v":1`, version+`,"networks":["10.0.0.0/8"]`, 1)
		must(0, f.store.State.Put(t.Context(), keyPrefix+id, f.key.Seal([]byte(later), "token", id)))

		c, err := f.open().Authenticate(t.Context(), bearer)
		refused(t, later, c, err)
		if _, err := List(t.Context(), f.store, f.key, ""); !errors.Is(err, store.ErrNewerFormat) || !strings.Contains(err.Error(), id+` is limited by ["networks"]`) {
			t.Errorf("listing %s: %v", later, err)
		}
		f.revoke("acme", id)
		if plain := f.storedJSON(id); !gjson.Get(plain, "revoked").Exists() || gjson.Get(plain, "networks.0").Str != "10.0.0.0/8" || !strings.Contains(plain, version) {
			t.Errorf("once revoked, it is %s", plain)
		}
	}
}
