package upstream

import (
	"maps"
	"slices"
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

// during has a call's headers struck until the returned function is called.
func (s *secrets) during(headers map[string]string) (end func()) {
	values := slices.DeleteFunc(slices.Collect(maps.Values(headers)), func(value string) bool { return len(value) < minSecret })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forwarded = append(s.forwarded, values...)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, value := range values {
			i := slices.Index(s.forwarded, value)
			s.forwarded = slices.Delete(s.forwarded, i, i+1)
		}
	}
}
