package seal_test

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/internal/seal"
)

func parse(t *testing.T, text string) *seal.Key {
	t.Helper()
	key, err := seal.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestASealedValueIsUnreadableAndOpensWithTheSameKey(t *testing.T) {
	text, secret := seal.Generate(), []byte("a secret of some length")
	key := parse(t, text)
	sealed := key.Seal(secret, "spec", "acme")
	if bytes.Contains(sealed, secret) || bytes.Equal(sealed, key.Seal(secret, "spec", "acme")) {
		t.Error("the sealed value shows the secret, or that it is the same as another")
	}
	if got, err := parse(t, " "+text+"\r\n").Open(sealed, "spec", "acme"); err != nil || !bytes.Equal(got, secret) {
		t.Errorf("Open = %q, %v", got, err)
	}
	other := parse(t, seal.Generate())
	if _, err := other.Open(sealed, "spec", "acme"); err == nil || !strings.Contains(err.Error(), key.ID()) || !strings.Contains(err.Error(), other.ID()) {
		t.Errorf("another key's error does not name both keys: %v", err)
	}
}

func TestASealedValueCannotBeMovedOrAltered(t *testing.T) {
	key := parse(t, seal.Generate())
	sealed := key.Seal([]byte("secret"), "ab", "c")
	for _, binding := range [][]string{nil, {"abc"}, {"a", "bc"}, {"c", "ab"}, {"ab", "c", ""}} {
		if _, err := key.Open(sealed, binding...); err == nil {
			t.Errorf("opened with the binding %q", binding)
		}
	}
	for i := range sealed {
		altered := slices.Clone(sealed)
		altered[i] ^= 1
		if _, err := key.Open(altered, "ab", "c"); err == nil {
			t.Errorf("opened with byte %d altered", i)
		}
		if _, err := key.Open(sealed[:i], "ab", "c"); err == nil {
			t.Errorf("opened when cut to %d bytes", i)
		}
	}
}

func TestSumDependsOnTheKeyAndOnWhereThePartsEnd(t *testing.T) {
	key := parse(t, seal.Generate())
	sums := []string{key.Sum("ab", "c"), key.Sum("a", "bc"), key.Sum("abc"), key.Sum("abc", ""), parse(t, seal.Generate()).Sum("ab", "c")}
	slices.Sort(sums)
	if len(slices.Compact(sums)) != 5 {
		t.Errorf("two sums are alike: %v", sums)
	}
}

func TestABadKeyIsRefusedWithoutBeingQuoted(t *testing.T) {
	good := seal.Generate()
	for _, text := range []string{"", "my passphrase", good[:40], good + good} {
		if _, err := seal.Parse(text); err == nil || text != "" && strings.Contains(err.Error(), text) {
			t.Errorf("Parse(%q): %v", text, err)
		}
	}
}

// Stores hold sealed values and sums, so these must never change.
func TestValuesOfFormat1StayGood(t *testing.T) {
	key := parse(t, "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=")
	sealed, _ := hex.DecodeString("010b47dc41a42a57c467f760ab0d98212678c8976f76db54724875df0ab82aeb9f7be860ac6a47")
	if got, err := key.Open(sealed, "spec", "acme"); err != nil || string(got) != "secret" {
		t.Errorf("Open = %q, %v", got, err)
	}
	if got := key.Sum("spec", "acme"); got != "bd9b5723f9fc39fd3e4a793eebf662ba" {
		t.Errorf("Sum = %s", got)
	}
}
