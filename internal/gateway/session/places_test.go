package session

import (
	"maps"
	"testing"
)

func TestNoTokenOrTenantCanUseUpThePlaces(t *testing.T) {
	ps, held := NewPlaces(12), map[string]int{}
	fill := func(tenant string, tokens ...string) {
		for range 50 {
			for _, token := range tokens {
				if ps.Hold(t.Context(), Owner{Tenant: tenant, Token: token}, Listening, func() { held[token]-- }) {
					held[token]++
				}
			}
		}
	}
	want := func(after string, want map[string]int) {
		t.Helper()
		if !maps.Equal(held, want) || ps.taken != 12 {
			t.Errorf("after %s they hold %v of %d, want %v", after, held, ps.taken, want)
		}
	}
	fill("acme", "a")
	want("one token", map[string]int{"a": 12})
	fill("acme", "b", "c", "a")
	want("three of a tenant", map[string]int{"a": 4, "b": 4, "c": 4})
	fill("other", "x")
	fill("acme", "a", "b", "c")
	want("another tenant", map[string]int{"a": 2, "b": 2, "c": 2, "x": 6})
}
