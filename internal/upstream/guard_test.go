package upstream

import (
	"net/netip"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/netguard"
)

func TestGuardChecksTheDialledAddress(t *testing.T) {
	each(t, []way{legacyHTTP, legacySSE, legacyStdio}, func(t *testing.T, r *rig) {
		r.opts.Guard = netguard.New(nil)
		defer r.opts.Guard.Close()
		equal(t, "has a proxy", r.opts.Guard.Pool(nil).Transport.Proxy != nil, false)
		for _, material := range []*events.TLS{nil, {CA: newCertificate(t).CA}} {
			r.endpoint.TLS = material
			_, err := r.tryDial()
			wantCause(t, err, events.CauseDestination)
		}
		equal(t, "requests and children", r.Requests("")+r.Counts().Children, 0)
		if r.transport != events.Stdio {
			r.opts.Guard, r.endpoint.TLS = netguard.New([]netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}), nil
			wantWorking(t, r.dial())
		}
	})
}
