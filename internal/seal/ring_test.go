package seal

import (
	"encoding/json"
	"os"
	"testing"
)

func TestARotatedRingAndAWrappedValueKeepOpening(t *testing.T) {
	var stored struct {
		Key, Sum string
		Ring     Ring
		Wrapped  []byte
	}
	data, err := os.ReadFile("testdata/rotated.json")
	if err != nil || json.Unmarshal(data, &stored) != nil {
		t.Fatal(err)
	}
	key, err := Parse(stored.Key)
	if err == nil {
		err = key.Adopt(stored.Ring)
	}
	if err != nil {
		t.Fatal(err)
	}
	if plain, err := key.Open(stored.Wrapped, "place"); string(plain) != "plain" || key.Sum("part") != stored.Sum {
		t.Errorf("got %q, %v, and the sum %s", plain, err, key.Sum("part"))
	}
	if _, err := key.Open(stored.Wrapped, "elsewhere"); err == nil {
		t.Error("a wrapped value has lost its binding")
	}
}

func TestATextMayHaveSeveralKeysAsPeopleSaveThem(t *testing.T) {
	a, b := Generate(), Generate()
	second, _ := Parse(b)
	for _, text := range []string{a + "," + b, a + ", " + b + "\n", a + "\n" + b + "\n", "\ufeff" + a + "\r\n" + b + "\r\n", a + "\n\ufeff" + b} {
		if key, err := Parse(text); err != nil || !key.Holds(second.ID()) || key.ID() == second.ID() {
			t.Errorf("%q gave %v", text, err)
		}
	}
	if _, err := Parse(a + "," + b[1:]); err == nil {
		t.Error("a second key that was cut was taken")
	}
}
