package config

import (
	"time"

	"github.com/toolberth/toolberth/events"
)

// readApprovals reads the settings for the calls that a rule holds.
func (e *entry) readApprovals(f field) {
	if !f.is(object) {
		if f.set() {
			e.fail(f, `must be an object, such as {"timeout": "30m"}`)
		}
		return
	}
	keys := e.fieldsOf(f)
	defer keys.finish()
	timeout := keys.take("timeout")
	wait, given := e.duration(timeout, time.Second)
	if given && wait == 0 {
		e.fail(timeout, "must be above zero")
	}
	if a := (events.Approvals{Timeout: wait, Webhook: e.webhook(keys.take("webhook"))}); a != (events.Approvals{}) {
		e.spec.Approvals = &a
	}
}

func (e *entry) webhook(f field) *events.Webhook {
	if !f.set() {
		return nil
	}
	before, lacks, keys := len(e.faults), e.lacks, e.fieldsOf(f)
	defer keys.finish()
	address, secret := keys.take("url"), keys.take("secret")
	hook := &events.Webhook{URL: e.url(address), Secret: e.secret(e.text(secret), hidden)}
	switch _, err := hook.Key(); {
	case len(e.faults) > before:
		e.lacks = lacks // a worker posts, so a local client cannot bring what is missing
	case !address.set() || !secret.set():
		e.fail(f, `needs a "url" and a "secret"`)
	case err != nil:
		e.fail(secret, "cannot be used: %v", err)
	}
	return hook
}
