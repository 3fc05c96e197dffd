package events

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxDetails bounds the details of one change. The rest are counted.
const maxDetails = 200

// longValue is the length from which a reader could miss what changed in a value.
const longValue = 40

// report collects the details of one [Change].
type report struct {
	details  []string
	edits    []Edit
	omitted  int
	breaking bool
}

func (r *report) note(breaking bool, format string, args ...any) {
	r.breaking = r.breaking || breaking
	if len(r.details) == maxDetails {
		r.omitted++
		return
	}
	if breaking {
		format += " (breaking)"
	}
	r.details = append(r.details, plain(fmt.Sprintf(format, args...)))
}

// value notes how a value differs, if it does. Either may be missing.
func (r *report) value(subject string, was, is gjson.Result) {
	switch {
	case rawjson.Equal(was.Raw, is.Raw):
	case !was.Exists():
		r.note(false, "%s added: %s", subject, show(is))
	case !is.Exists():
		r.note(false, "%s removed (was %s)", subject, show(was))
	default:
		r.changed(subject, show(was), show(is))
	}
}

// changed notes a value that is on both sides.
func (r *report) changed(subject, was, is string) {
	if len(r.details) < maxDetails && max(len(was), len(is)) >= longValue {
		r.edits = append(r.edits, Edit{Detail: len(r.details), Subject: plain(subject), Was: was, Is: is})
	}
	r.note(false, "%schanged from %s to %s", strings.TrimPrefix(subject+" ", " "), was, is)
}

// presence notes a parameter that came, went, or became required or optional,
// and reports whether it is on both sides. What breaks the sender of an input
// is a new demand; what breaks the reader of an output is a lost promise.
func (r *report) presence(subject string, was, is gjson.Result, wasRequired, isRequired, output bool) bool {
	switch {
	case was.Exists() && !is.Exists():
		r.note(true, "%s removed", subject)
	case is.Exists() && !was.Exists() && isRequired:
		r.note(!output && !wasRequired, "required %s added: %s", subject, show(is))
	case is.Exists() && !was.Exists():
		r.note(false, "optional %s added: %s", subject, show(is))
	case isRequired && !wasRequired:
		r.note(!output, "%s is now required", subject)
	case wasRequired && !isRequired:
		r.note(output, "%s is now optional", subject)
	}
	return was.Exists() && is.Exists()
}

// show writes a value on one line that is safe for a terminal.
func show(v gjson.Result) string { return plain(canonical(v)) }

// plain escapes the characters of s that cannot be seen. U+FFFD may stand for what was not text, and stays.
func plain(s string) string { return rawjson.SpellTextBut(s, "\ufffd") }
