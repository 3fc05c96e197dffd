package registry

import (
	"errors"
	"fmt"

	"github.com/toolberth/toolberth/events"
)

func checkApprovals(a *events.ApprovalSettings) error {
	switch {
	case a == nil:
		return nil
	case a.Timeout < 0:
		return errors.New("the timeout of approvals cannot be negative")
	case a.Webhook == nil:
		return nil
	}
	if err := CheckURL(events.Endpoint{URL: a.Webhook.URL}); err != nil {
		return fmt.Errorf("the webhook of approvals: %w", err)
	}
	_, err := a.Webhook.Key()
	return err
}

// HasRules reports whether a record's spec has rules, for callers, which need no key to read that.
func HasRules(r *events.Record) bool { return r.Placement[needPrefix+"rules"] != "" }
