package cli

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
)

// wordContext is how many characters are shown on each side of the words that changed.
const wordContext = 24

// printEdit picks out the words that changed in a long text, with marks that need no colour.
func printEdit(ui *console, edit events.Edit) {
	ui.out.Printf("      words: ")
	spans := admin.CompareWords(edit.Was, edit.Is)
	for i, s := range spans {
		switch s.Op {
		case events.Deleted:
			ui.out.Printf("%s", display.Red.Of("[-"+s.Text+"-]"))
		case events.Added:
			ui.out.Printf("%s", display.Green.Of("{+"+s.Text+"+}"))
		default:
			ui.out.Printf("%s", shorten(s.Text, i > 0, i < len(spans)-1))
		}
	}
	ui.out.Printf("\n")
}

// shorten keeps only the start or the end of a long text, or both.
func shorten(text string, start, end bool) string {
	runes := []rune(text)
	if len(runes) <= 2*wordContext {
		return text
	}
	short := "…"
	if start {
		short = string(runes[:wordContext]) + short
	}
	if end {
		short += string(runes[len(runes)-wordContext:])
	}
	return short
}
