package cli

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
)

func TestATerminalsLogPassesOnNoEscapeSequence(t *testing.T) {
	var out strings.Builder
	log := slog.New(terminalHandler(&out, slog.LevelInfo, true))
	const nasty = "\x1b[2J \\x1b[2J \u009b\u202e"
	log.Warn(nasty, "text", nasty, "error", errors.New(nasty), "names", []string{nasty})
	if got := out.String(); strings.Contains(got, "\x1b[2J") || strings.ContainsAny(got, "\u009b\u202e") || strings.Count(got, "[2J") != 8 {
		t.Errorf("logged %q", got)
	}
	if !strings.Contains(out.String(), "\x1b[93mWRN") {
		t.Errorf("the level lost its colour: %q", &out)
	}
}
