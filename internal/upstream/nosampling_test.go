package upstream

import (
	"testing"

	"github.com/toolberth/toolberth/internal/mcpwire"
)

func TestAServerThatMayOnlyElicitIsNotOfferedSampling(t *testing.T) {
	each(t, []way{legacyHTTP}, func(t *testing.T, r *rig) {
		r.endpoint.Interactive, r.endpoint.NoSampling = true, true
		c := r.dial()
		equal(t, "capabilities", r.Last(mcpwire.MethodInitialize).Get("capabilities").Raw, `{"elicitation":{"form":{},"url":{}}}`)
		accept := answering("elicit", `{"action":"accept"}`, nil)
		r.asks(mcpwire.MethodElicit, "{}")
		contains(t, text(t, c, accept), "accept")
		r.asks(mcpwire.MethodSample, "{}")
		contains(t, text(t, c, accept), "refused")
	})
}
