package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// Style is how text looks where colour is on. The zero value is plain.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Text is text with a style.
type Text struct {
	Style Style
	Text  string
}

// Of returns text in this style.
func (s Style) Of(text string) Text { return Text{s, text} }

// Printer writes to a terminal, a pipe or a file. It is safe for concurrent use.
type Printer struct {
	terminal, color bool
	width           int // 0 if lines may be any length

	mu  sync.Mutex
	w   io.Writer
	err error
}

// New returns a printer for w. It uses colour only on a terminal, and not if
// NO_COLOR is set.
func New(w io.Writer) *Printer {
	p := &Printer{w: w}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.terminal = true
		p.color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		p.width, _, _ = term.GetSize(int(f.Fd()))
	}
	return p
}

// Terminal reports whether the printer writes to a terminal.
func (p *Printer) Terminal() bool { return p.terminal }

// Color reports whether styles show.
func (p *Printer) Color() bool { return p.color }

// Err returns the first failure to write.
func (p *Printer) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Raw writes text as it is. It is for text that no server had a hand in.
func (p *Printer) Raw(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		_, p.err = io.WriteString(p.w, text)
	}
}

// Printf is fmt.Printf with every argument made [Safe]. An argument may be a [Text].
func (p *Printer) Printf(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = argument{p, arg}
	}
	p.Raw(fmt.Sprintf(format, safe...))
}

type argument struct {
	printer *Printer
	value   any
}

func (a argument) Format(f fmt.State, verb rune) {
	var style Style
	if t, ok := a.value.(Text); ok {
		style, a.value = t.Style, t.Text
	}
	_, _ = io.WriteString(f, a.printer.paint(style, Safe(fmt.Sprintf(fmt.FormatString(f, verb), a.value))))
}

func (p *Printer) paint(style Style, safe string) string {
	if !p.color || style == "" || safe == "" {
		return safe
	}
	return "\x1b[" + string(style) + "m" + safe + "\x1b[0m"
}

// Lines writes text of any number of lines, each after indent.
func (p *Printer) Lines(indent, text string) {
	var b strings.Builder
	for line := range strings.Lines(SafeLines(text)) {
		b.WriteString(indent + strings.TrimSuffix(line, "\n") + "\n")
	}
	p.Raw(b.String())
}

// JSON writes v indented. Raw values inside it keep their digits and key order.
func (p *Printer) JSON(v any) error {
	data, err := rawjson.Marshal(v)
	if err != nil {
		return err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, data, "", "  "); err != nil {
		return err
	}
	return p.RawJSON(indented.Bytes())
}

// JSONLine writes v on one line.
func (p *Printer) JSONLine(v any) error {
	data, err := rawjson.Marshal(v)
	if err != nil {
		return err
	}
	return p.RawJSON(data)
}

// RawJSON writes valid JSON and a line feed. Only on a terminal is it changed at
// all, and then into an equivalent.
func (p *Printer) RawJSON(data []byte) error {
	if p.terminal {
		data = []byte(rawjson.Spell(string(data)))
	}
	p.Raw(string(data) + "\n")
	return p.Err()
}
