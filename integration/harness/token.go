package harness

import (
	"os"
	"path/filepath"
	"strings"
)

// Token returns the admin token of the default tenant that serve made on its first start.
func (b *Box) Token() string {
	b.tb.Helper()
	text, err := os.ReadFile(filepath.Join(b.Data, "token"))
	if err != nil {
		b.tb.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// NewToken makes a token for a caller, with any flags of `token create`.
func (b *Box) NewToken(caller string, flags ...string) string {
	b.tb.Helper()
	return strings.TrimSpace(b.Must(append([]string{"token", "create", caller}, flags...)...))
}
