package display

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func TestSafeEscapesWhatCannotBeSeenAndKeepsTheRest(t *testing.T) {
	for in, want := range map[string]string{
		`plain "quoted" C:\dir`:  `plain "quoted" C:\dir`,
		"日本語 ü 🙂 שלום":           "日本語 ü 🙂 שלום",
		"\x1b]0;title\a\x1b[2J":  `\x1b]0;title\a\x1b[2J`,
		"a\r\nb\tc\x00\x7f":      `a\r\nb\tc\x00\x7f`,
		"\u009b\u2028":           `\u009b\u2028`,
		"\u202eevil\u2066\u200f": `\u202eevil\u2066\u200f`,
		"\U000e0041\u200b\u3164": `\U000e0041\u200b\u3164`,
		"\x9b\xff":               `\x9b\xff`,
	} {
		if got := Safe(in); got != want {
			t.Errorf("Safe(%q) = %s, want %s", in, got, want)
		}
	}
	if got := SafeLines("a\r\n\tb\rc"); got != "a\n\tb\\rc" {
		t.Errorf("SafeLines gave %q", got)
	}
}

func TestPrintfMakesEveryArgumentSafeAndPaintsOnlyWithColour(t *testing.T) {
	for color, want := range map[bool]string{
		false: `a\x1b e\n 7 ok  |` + "\n",
		true:  `a\x1b e\n 7 ` + "\x1b[32mok  \x1b[0m|\n",
	} {
		var out strings.Builder
		p := New(&out)
		p.color = color
		p.Printf("%s %v %d %-4s|\n", "a\x1b", errors.New("e\n"), 7, Green.Of("ok"))
		if out.String() != want {
			t.Errorf("printed %q, want %q", &out, want)
		}
	}
}

func TestTableAlignsWideCharactersAndFitsTheTerminal(t *testing.T) {
	var out strings.Builder
	p, table := New(&out), NewTable("NAME", "NOTE")
	p.width = 32
	table.Add("日本語", strings.Repeat("x", 40))
	table.Add("a", "")
	p.Table(table)
	if want := "NAME    NOTE\n日本語  " + strings.Repeat("x", 23) + "…\na\n"; out.String() != want {
		t.Errorf("printed\n%swant\n%s", &out, want)
	}
}

func TestJSONIsExactInAPipeAndEquivalentOnATerminal(t *testing.T) {
	const raw = "{\"n\":9007199254740993,\"s\":\"<\u009b\u202e\U000e0041é\"}"
	for terminal, want := range map[bool]string{false: raw, true: `{"n":9007199254740993,"s":"<\u009b\u202e\udb40\udc41é"}`} {
		var out strings.Builder
		p := New(&out)
		p.terminal = terminal
		if err := p.JSONLine(json.RawMessage(raw)); err != nil || out.String() != want+"\n" {
			t.Errorf("printed %q, %v; want %q", &out, err, want)
		}
	}
}
