package tree

import (
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// What the library's own decoder accepts must not be refused, but for its depth.
func FuzzTOML(f *testing.F) {
	f.Add("[a.b]\nc = [1, {d.e = 'f'}]\n[a]\ng = 2\n[[h]]\n[h.i]\n[[h]]\n[h.i]\n[[h.j]]")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := parseTOML([]byte(text))
		if err != nil && !strings.Contains(err.Error(), tooDeep) && toml.Unmarshal([]byte(text), new(map[string]any)) == nil {
			t.Errorf("valid TOML was refused: %v", err)
		}
	})
}
