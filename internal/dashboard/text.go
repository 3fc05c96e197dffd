package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// maxLine bounds a server's text in a list, and maxShown anywhere else.
	maxLine  = 400
	maxShown = 1 << 20
	// maxIndented is small because indenting can multiply a size by the depth.
	maxIndented = 128 << 10
)

// clip cuts text to about limit bytes, and says so.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	kept := strings.ToValidUTF8(text[:limit], "")
	if limit <= maxLine {
		return kept + "…"
	}
	return fmt.Sprintf("%s\n… and %d bytes more", kept, len(text)-len(kept))
}

// indent lays JSON out as text, with every digit and key in place. The page gets
// a server's JSON only in this form, since parsing it there would round integers.
func indent(raw []byte) string {
	var laidOut bytes.Buffer
	if len(raw) > maxIndented || json.Indent(&laidOut, raw, "", "  ") != nil {
		return rawjson.Text(raw)
	}
	return laidOut.String()
}

// stamp writes a time as every browser parses it, and the zero time as "".
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}
