package access

import (
	"cmp"
	"time"

	"github.com/toolberth/toolberth/events"
)

// Delegate returns the token that the caller may make to a description. It gets the
// caller's rate and expiry if it has none, and is refused if it asks for more than the
// caller has. Globs and tool sets need no comparing, since a caller that has any may make no token.
func (c *Caller) Delegate(t Token) (Token, *events.Error) {
	if refusal := Authorize(c, ManageTokens, Target{}); refusal != nil {
		return t, refusal
	}
	t.Tenant, t.Rate, t.Expires = c.Tenant, cmp.Or(t.Rate, c.rate), cmp.Or(t.Expires, c.expires)
	switch {
	case rank[t.Role] > rank[c.Role]:
		return t, events.Errorf(events.Denied, "this token has the role %s, and may make none with a higher one", c.Role)
	case c.rate.Count > 0 && t.Rate.exceeds(c.rate):
		return t, events.Errorf(events.Denied, "this token is limited to %s, and may make none that can call faster or more at once", c.rate)
	case !c.expires.IsZero() && t.Expires.After(c.expires):
		return t, events.Errorf(events.Denied, "this token expires at %s, and may make none that lasts longer", c.expires.Format(time.RFC3339))
	}
	return t, nil
}

func (r Rate) exceeds(limit Rate) bool {
	return r.Count > limit.Count || float64(r.Count)/r.Per.Seconds() > float64(limit.Count)/limit.Per.Seconds()
}
