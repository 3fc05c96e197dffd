package upstream

import (
	"strings"

	"github.com/toolberth/toolberth/internal/forward"
)

// forward adds the headers that a caller sent with x, or with the call whose task x
// asks about. None takes the place of one that r has.
func (r *httpRequest) forward(x *exchange) {
	if x.call == nil && x.task != nil {
		x = x.task.call
	}
	if x.call == nil || len(x.call.Headers) == 0 {
		return
	}
	taken := map[string]bool{}
	for name := range r.header {
		taken[forward.Fold(name)] = true
	}
	for name, value := range x.call.Headers {
		if !taken[forward.Fold(name)] {
			// In lower case, Idempotency-Key does not let net/http repeat a POST.
			r.header[strings.ToLower(name)], r.forwards = []string{value}, true
		}
	}
}
