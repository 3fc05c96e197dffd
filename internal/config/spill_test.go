package config

import "testing"

func TestSpillOverIsASizeOrOff(t *testing.T) {
	t.Parallel()
	spec := func(value string) (int, string) {
		s := one(`{"url": "https://h.test", "spillOver": ` + value + `}`).Spec
		return s.View.SpillOver, s.Invalid
	}
	for value, want := range map[string]int{`"40kB"`: 40_000, `"40 kb"`: 40_000, `"1.5KiB"`: 1536, `"1MB"`: 1e6, `1000`: 1000, `"20000"`: 20_000, `false`: 0, `0`: 0} {
		size, invalid := spec(value)
		equal(t, value, size, want)
		equal(t, value, invalid, "")
	}
	for value, want := range map[string]string{`"lots"`: "must be a size", `true`: "must be a size", `"-4kB"`: "must be a size", `40`: "at least 1kB", `"999B"`: "at least 1kB"} {
		_, invalid := spec(value)
		contains(t, value, invalid, want)
	}
}
