package registry

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/toolberth/toolberth/events"
)

const (
	maxReasonBytes = 2 << 10
	maxTargetBytes = 300
	// MaxSourceBytes is the size of the longest source that a record keeps.
	MaxSourceBytes = 4 << 10
)

// Admit returns a spec as it is registered: invalid if it cannot work, and cut down to
// its name and the reason if it is too large. maxPayload is that of NATS, or 0 if unknown.
//
// A record is one message. It holds the spec sealed, in base64, and its view and labels
// again in the clear, so a spec of a quarter of a message leaves the owner two fifths.
func Admit(spec events.Spec, maxPayload int) events.Spec {
	limit, why := events.MaxSpecBytes, ""
	if maxPayload > 0 && maxPayload/4 < limit {
		limit, why = maxPayload/4, ", a quarter of this NATS server's max_payload"
	}
	if spec.Replicas == 1 {
		spec.Replicas = 0 // which needs no newer worker
	}
	spec.ForwardHeaders = canonicalHeaders(spec.ForwardHeaders)
	if err := check(spec); err != nil && spec.Invalid == "" {
		spec.Invalid = err.Error()
	}
	spec.Invalid = cut(spec.Invalid, maxReasonBytes)
	plain, _ := json.Marshal(spec) // plain data always encodes
	if len(plain) <= limit {
		return spec
	}
	// What decides whether approvals and callers' credentials are kept stays.
	small := events.Spec{Name: spec.Name, Disabled: spec.Disabled, Hold: spec.Hold}
	if spec.Sharing == events.PerCaller || spec.Sharing == events.PerSession {
		small.Sharing = spec.Sharing
	}
	small.Invalid = fmt.Sprintf("the entry is too large: it takes %d bytes, and the limit is %d%s", len(plain), limit, why)
	return small
}

// cut shortens text to at most limit bytes.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("...")], "") + "..."
}
