package cli

import (
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/lmittmann/tint"

	"github.com/toolberth/toolberth/internal/cli/display"
)

// newLogger returns a logger on standard error: lines for a terminal, else JSON.
func newLogger(level slog.Leveler, stderr *display.Printer) *slog.Logger {
	if !stderr.Terminal() {
		return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(terminalHandler(os.Stderr, level, stderr.Color()))
}

func terminalHandler(w io.Writer, level slog.Leveler, color bool) slog.Handler {
	return tint.NewTextHandler(w, &tint.Options{Level: level, TimeFormat: time.TimeOnly, NoColor: !color, ReplaceAttr: safeAttr})
}

// safeAttr keeps a server's text from driving the terminal: tint passes escape
// sequences on.
func safeAttr(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
		text := attr.Value.String()
		// tint also turns the text \x1b back into an escape, so a replacement
		// character stands for it here.
		if safe := display.Safe(escapeMarks.Replace(text)); safe != text {
			attr.Value = slog.StringValue(safe)
		}
	}
	return attr
}

var escapeMarks = strings.NewReplacer("\x1b", "␛", `\x1b`, "␛")
