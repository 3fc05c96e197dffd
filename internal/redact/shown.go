package redact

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
	strike := New(e).ForAdmins().strikeWord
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
	return cutShown(shown)
}

// ShowSandbox is [Show] for what the endpoint's sandbox allows. It returns "" if there is none.
func ShowSandbox(e *events.Endpoint) string {
	if e.Sandbox == nil {
		return ""
	}
	return Strike(e, e.Sandbox.String())
}

// Strike returns a text about an endpoint without its secrets, for admins.
func Strike(e *events.Endpoint, text string) string {
	return cutShown(New(e).ForAdmins().strikeWord(text))
}

func (s *Secrets) strikeWord(word string) string { return Printable(s.StrikeWhole(word)) }

func cutShown(shown string) string {
	if len(shown) > maxShown {
		shown = strings.ToValidUTF8(shown[:maxShown], "") + "…"
	}
	return shown
}
