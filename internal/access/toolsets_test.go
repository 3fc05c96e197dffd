package access

import (
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func TestTheFirstReleaseRefusesATokenOrGrantWithAToolSet(t *testing.T) {
	t.Parallel()
	f, token := newFleet(t), alice()
	token.Toolset = "review"
	id, _ := f.create(token)
	token.Grant, token.Expires = &Grant{Audience: audience}, time.Now().Add(time.Hour)
	grant, _, err := f.open().Grants().Store(t.Context(), token, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{id, grant.ID} {
		if plain := f.storedJSON(id); gjson.Get(plain, "v").Int() == firstFormat {
			t.Errorf("the first release would take %s", plain)
		}
	}
}
