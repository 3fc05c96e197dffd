package own

import (
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// approvals reads the settings for the calls that a rule holds.
func approvals(r *field.Reader, x *expand.Expander, f field.Field) *events.ApprovalSettings {
	if !f.Is(tree.Object) {
		if f.Set() {
			r.Fail(f, `must be an object, such as {"timeout": "30m"}`)
		}
		return nil
	}
	keys := r.Keys(f)
	defer keys.Finish()
	timeout := keys.Take("timeout")
	wait, given := r.Duration(timeout, time.Second)
	if given && wait == 0 {
		r.Fail(timeout, "must be above zero")
	}
	if a := (events.ApprovalSettings{Timeout: wait, Webhook: webhook(r, x, keys.Take("webhook"))}); a != (events.ApprovalSettings{}) {
		return &a
	}
	return nil
}

func webhook(r *field.Reader, x *expand.Expander, f field.Field) *events.Webhook {
	if !f.Set() {
		return nil
	}
	before, keys := len(r.Faults), r.Keys(f)
	defer keys.Finish()
	address, secret := keys.Take("url"), keys.Take("secret")
	hook := &events.Webhook{URL: x.URL(address), Secret: x.Secrets.Add(x.Text(secret), conceal.Hidden)}
	switch _, err := hook.Key(); {
	case len(r.Faults) > before:
		// A worker posts, so a local client cannot bring what is missing.
		for i := before; i < len(r.Faults); i++ {
			if r.Faults[i].Cause == field.Lacking {
				r.Faults[i].Cause = field.Wrong
			}
		}
	case !address.Set() || !secret.Set():
		r.Fail(f, `needs a "url" and a "secret"`)
	case err != nil:
		r.Fail(secret, "cannot be used: %v", err)
	}
	return hook
}
