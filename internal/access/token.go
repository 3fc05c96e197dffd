package access

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/toolset"
)

// Token says who its bearer is and what it may do. It holds no secret.
type Token struct {
	ID     string `json:"id"`
	Caller string `json:"caller"`
	Tenant string `json:"tenant"`
	Role   Role   `json:"role"`
	// Servers and Tools are globs. Nil allows all.
	Servers []string `json:"servers,omitzero"`
	Tools   []string `json:"tools,omitzero"`
	// Toolset names a tool set of the tenant, outside which it has nothing.
	Toolset string `json:"toolset,omitempty"`
	Rate    Rate   `json:"rate,omitzero"`

	// Person is what people call one whom an identity provider has vouched for, such as an
	// e-mail address. It is only for show. Groups are the provider's.
	Person string   `json:"person,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// Grant is set for a token that came of signing in.
	Grant *Grant `json:"grant,omitempty"`

	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
}

// The states of a token.
const (
	Active  = "active"
	Expired = "expired"
	Revoked = "revoked"
)

// State returns Active, Expired or Revoked.
func (t Token) State(now time.Time) string {
	switch {
	case !t.Revoked.IsZero():
		return Revoked
	case !t.Expires.IsZero() && !now.Before(t.Expires):
		return Expired
	}
	return Active
}

// Label names the token for people and in the audit stream.
func (t Token) Label() string { return t.ID + " for " + t.Shown() }

// Check reports why no token can be made to this description.
func (t Token) Check() error {
	if err := checkCaller(t.Caller); err != nil {
		return err
	}
	if t.Person != "" || t.Groups != nil || t.Grant != nil {
		return errors.New("only signing in gives a token a person, groups or a grant")
	}
	if err := events.CheckName(t.Tenant); err != nil {
		return fmt.Errorf("tenant: %w", err)
	}
	if rank[t.Role] == 0 {
		return fmt.Errorf("there is no role %q: use read, call or admin, or owner to register servers and make tokens", t.Role)
	}
	if slices.Contains(t.Servers, "") || slices.Contains(t.Tools, "") {
		return errors.New("an empty glob matches nothing: leave it out, or use * for all")
	}
	if t.Toolset != "" {
		return toolset.CheckName(t.Toolset)
	}
	return nil
}

func checkCaller(name string) error {
	if err := events.CheckName(name); err != nil {
		return fmt.Errorf("caller: %w", err)
	}
	if strings.EqualFold(name, BusName) || strings.EqualFold(name, LocalName) {
		return fmt.Errorf("the caller name %q is reserved for callers without a token: choose another", name)
	}
	if IsPerson(name) {
		return fmt.Errorf("the caller name %q is reserved for a person who signs in: choose another", name)
	}
	return nil
}

// Rate is a limit of Count requests in each Per, all of which may come at once.
// The zero Rate is no limit.
type Rate struct {
	Count int
	Per   time.Duration
}

var rateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

// String returns the rate as UnmarshalText takes it, or "" for no limit.
func (r Rate) String() string {
	if r.Count == 0 {
		return ""
	}
	for unit, per := range rateUnits {
		if per == r.Per {
			return fmt.Sprintf("%d/%s", r.Count, unit)
		}
	}
	return fmt.Sprintf("%d/%s", r.Count, r.Per)
}

// MarshalText implements encoding.TextMarshaler.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a rate such as "10/s", "600/m" or "5/10s".
func (r *Rate) UnmarshalText(text []byte) error {
	number, unit, _ := strings.Cut(string(text), "/")
	count, err := strconv.Atoi(number)
	per, named := rateUnits[unit]
	if err == nil && !named {
		per, err = time.ParseDuration(unit)
	}
	if err != nil || count <= 0 || per <= 0 {
		return fmt.Errorf("%q is not a rate: write a count and a period, such as 10/s, 600/m or 5/10s", text)
	}
	*r = Rate{count, per}
	return nil
}
