// Package audit writes and reads the stream that says who did what.
package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
)

// Record is one call or admin act.
type Record struct {
	// Time is when the act began. If it is zero, writing sets it to now.
	Time   time.Time `json:"time"`
	Tenant string    `json:"tenant"`
	Caller string    `json:"caller,omitempty"`
	// Person is what people call a caller who signed in at an identity provider.
	Person string `json:"person,omitempty"`
	// Agent is what a local caller calls itself. Nothing verifies it.
	Agent string `json:"agent,omitempty"`
	// Act is an MCP method such as tools/call, or one of the constants below.
	Act    string `json:"act"`
	Server string `json:"server,omitempty"`
	// Name is what was acted on: a tool, a prompt, a resource, a digest, a token.
	Name string `json:"name,omitempty"`
	// Outcome is OK, ToolError, Cancelled, Failed or an events.Code.
	Outcome  string          `json:"outcome"`
	Duration events.Duration `json:"duration,omitempty"`
	Worker   string          `json:"worker,omitempty"`
	// Approval is the ID of a call that was held, in its own record and in that of its decision.
	// The former has DecidedBy, and the latter the admin's Reason.
	Approval  string `json:"approval,omitempty"`
	DecidedBy string `json:"decidedBy,omitempty"`
	Reason    string `json:"reason,omitempty"`
	// Arguments and Result are set only for a server that asks for it. One over
	// MaxPayload is stored as {"omittedBytes": N}.
	Arguments events.Raw `json:"arguments,omitempty"`
	Result    events.Raw `json:"result,omitempty"`
	// Groups is a list of the caller's, and is kept with the arguments of a tool.
	Groups events.Raw `json:"groups,omitempty"`
	// Rule is the place of the rule that denied a call, as in [events.Error].
	Rule int `json:"rule,omitempty"`
	// Count is how many records a record of the act Dropped or Refused stands for.
	Count uint64 `json:"count,omitempty"`
}

// The acts that are not MCP methods.
const (
	Apply            = "apply"
	Remove           = "remove"
	Refresh          = "refresh"
	Reconnect        = "reconnect"
	Approve          = "approve"
	AllowCall        = "allow-call"
	DenyCall         = "deny-call"
	Login            = "login"
	SignIn           = "sign-in"
	TokenCreate      = "token-create"
	TokenRevoke      = "token-revoke"
	CredentialSet    = "credential-set"    //nolint:gosec // an act's name
	CredentialRemove = "credential-remove" //nolint:gosec // an act's name
	CallerRemove     = "caller-remove"
	ToolsetApply     = "toolset-apply"
	ToolsetRemove    = "toolset-remove"
	Backup           = "backup"
	Restore          = "restore"
	// Dropped stands for records that a writer had no room for.
	Dropped = "dropped"
	// Refused stands for one caller's refused calls beyond the first few of a minute.
	Refused = "refused"
)

// The outcomes that are not error codes.
const (
	OK = "ok"
	// ToolError is a result that the tool itself marked as a failure.
	ToolError = "tool-error"
	// Cancelled is a call that its caller gave up.
	Cancelled = "cancelled"
	Failed    = "failed"
)

// MaxPayload is the size of the largest arguments or result that a record keeps.
const MaxPayload = 16 << 10

const maxText = 512

// Outcome returns the outcome of an act that ended with err. It never quotes the
// error, which may hold a server's words.
func Outcome(err error) string {
	if err == nil {
		return OK
	}
	if code, ok := errors.AsType[events.Code](err); ok {
		return string(code)
	}
	return Failed
}

// bound dates the record, caps what a caller could have made large, and returns
// about how much memory it holds.
func (r *Record) bound() int {
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	size := len(r.Groups)
	for _, text := range [...]*string{&r.Caller, &r.Person, &r.Agent, &r.Act, &r.Server, &r.Name} {
		if len(*text) > maxText {
			*text = strings.ToValidUTF8((*text)[:maxText], "") + "…"
		}
		size += len(*text)
	}
	for _, raw := range [...]*events.Raw{&r.Arguments, &r.Result} {
		if len(*raw) > MaxPayload {
			*raw = omitted(*raw)
		}
		size += len(*raw)
	}
	return size
}

func omitted(raw events.Raw) events.Raw {
	return events.Raw(fmt.Sprintf(`{"omittedBytes":%d}`, len(raw)))
}

// HasArguments reports whether the record has a call's arguments themselves, and not just their size.
func (r Record) HasArguments() bool {
	return r.Arguments != "" && !strings.HasPrefix(string(r.Arguments), `{"omittedBytes":`)
}

// encode keeps the record even if a payload is not JSON, or is over limit.
func (r Record) encode(limit int) []byte {
	r.Time = r.Time.UTC()
	data, err := json.Marshal(r)
	if err == nil && len(data) <= limit {
		return data
	}
	for _, raw := range [...]*events.Raw{&r.Arguments, &r.Result} {
		if *raw != "" {
			*raw = omitted(*raw)
		}
	}
	data, _ = json.Marshal(r) // what is left always encodes
	return data
}

type actorKey struct{}

// WithActor names who the admin acts and jobs made under ctx are for, in place
// of the client's own actor.
func WithActor(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, actorKey{}, name)
}

// Actor returns the name given to [WithActor], or else otherwise.
func Actor(ctx context.Context, otherwise string) string {
	if name, ok := ctx.Value(actorKey{}).(string); ok {
		return name
	}
	return otherwise
}

type personKey struct{}

// WithPerson adds what people call the actor, if that is one who has signed in.
func WithPerson(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, personKey{}, name)
}

// Person returns the name given to [WithPerson], or "".
func Person(ctx context.Context) string {
	name, _ := ctx.Value(personKey{}).(string)
	return name
}
