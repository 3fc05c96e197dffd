package owned

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/shell"
)

// parentWait bounds the wait for the store, which must not hold a refusal back.
const parentWait = time.Second

// LoginAdvice returns what to add to the text of a refusal of the server's
// credentials. It is "" for an on-demand server, to which nobody can log in, and
// for personal credentials, whose callers get a link.
func (o *Record) LoginAdvice(ctx context.Context) string {
	r, _ := o.Current()
	if OnDemand(r) || registry.IsPersonal(r) {
		return ""
	}
	if r.Private != nil {
		ctx, cancel := context.WithTimeout(ctx, parentWait)
		defer cancel()
		// All instances but a caller's use the server's own login.
		if parent, err := o.Parent(ctx); err == nil && parent != nil && parent.Sharing != events.PerCaller {
			r = parent
		}
	}
	return "; " + loginAdvice(r)
}

// loginAdvice never leaves out --caller where callers can have credentials of their
// own: whoever followed it would lend their account to all who have none.
func loginAdvice(r *events.Record) string {
	var caller string
	switch {
	case r.Private != nil:
		caller = r.Private.Caller
	case r.Sharing == events.PerCaller:
		caller = shell.AnyCaller
	}
	return "run `" + shell.Login(r, caller) + "`, or correct its credentials"
}
