package upstream

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/shell"
)

// maxShown bounds what Show returns.
const maxShown = 8 << 10

// Show returns an endpoint's URL, or its command with the arguments, without secrets.
// It is for admins.
func Show(e *events.Endpoint) string {
	s := &secrets{endpoint: e, forAdmins: true}
	strike := func(word string) string {
		// The word is whole, so its end is not the start of a secret.
		return printable(strings.TrimSuffix(s.strike(word+"\x00", 0), "\x00"))
	}
	shown := strike(e.URL)
	if e.Command != "" {
		words := slices.Concat([]string{e.Command}, e.Args)
		for i, word := range words {
			words[i] = strike(word)
			if word == "" || strings.ContainsAny(word, " \t\n\"'") {
				words[i] = shell.Quote(words[i])
			}
		}
		shown = strings.Join(words, " ")
	}
	if len(shown) > maxShown {
		shown = strings.ToValidUTF8(shown[:maxShown], "") + "…"
	}
	return shown
}
