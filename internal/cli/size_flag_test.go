package cli

import "testing"

func TestASizeFlagTakesUnits(t *testing.T) {
	for text, want := range map[string]sizeFlag{
		"512MiB": 512 << 20, "1.5GiB": 3 << 29, "64 mb": 64e6, "2097152": 2 << 20,
		"": 0, "0": 0, "512": 0, "-5MiB": 0, "MiB": 0, "5 apples": 0, "1e9": 0, "99999999999999GiB": 0,
	} {
		var got sizeFlag
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d (%v), want %d", text, got, err, want)
		}
	}
}
