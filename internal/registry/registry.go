// Package registry turns specs into records and back, and has the rules for a
// record that workers and clients share. It is the only code that knows how a
// registration, a caller's credential and an approval are sealed.
package registry

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
)

// The format of each payload, which it carries as "v".
const (
	specFormat  = 1
	eventFormat = 1
	// CredentialFormat is that of a [Credential].
	CredentialFormat = 1
)

// sealedSpec is the stored form of a spec.
type sealedSpec struct {
	Format int         `json:"v"`
	Spec   events.Spec `json:"spec"`
	// Recipe is beside the spec, where a worker that does not know it passes it over.
	Recipe string `json:"recipe,omitempty"`
}

// NewUID returns the UID of a new record.
func NewUID() string { return strings.ToLower(rand.Text()[:13]) }

// Register makes r describe spec, and reports whether that changed it. A spec
// that cannot work is registered as invalid.
func Register(key *seal.Key, r *events.Record, spec events.Spec, source string, now time.Time) bool {
	if spec.Personal != nil && spec.Sharing == "" && r.Private == nil {
		spec.Sharing = events.PerCaller
	}
	spec = Admit(spec, 0)
	// The labels are sealed too, so that an instance made from the spec by a worker that
	// drops the keys behind them still needs what that worker cannot place.
	spec.Placement = withNeeds(spec.Placement, needsOf(spec))
	if len(spec.ForwardHeaders) > 0 {
		spec.Placement[forwardLabel] = strings.Join(spec.ForwardHeaders, ",")
	}
	plain, _ := json.Marshal(sealedSpec{specFormat, spec, spec.Recipe}) // plain data always encodes
	sum := key.Sum("spec", string(r.Key()), string(plain))
	if r.SpecSum == sum {
		moved := r.Source != source
		r.Source = source
		return moved
	}

	e := spec.Endpoint
	next := events.Registration{
		Source: source, Target: target(e), Transport: e.Transport, Placement: spec.Placement,
		Sharing: spec.Sharing, Hold: spec.Hold, Interactive: e.Interactive, Tasks: spec.Tasks, View: spec.View,
		ConnectionWait: spec.Limits.ConnectionWait, SpecSum: sum, Spec: key.Seal(plain, specBinding(r)...),
	}
	if e.Command != "" {
		next.Transport = events.Stdio
	}
	state, reason := events.Pending, ""
	switch {
	case spec.Disabled:
		state = events.Disabled
	case spec.Invalid != "":
		state, reason = events.Invalid, spec.Invalid
	case spec.Lacks() != "":
		state, reason = events.LocalOnly, cut(spec.Lacks(), maxReasonBytes)
		next.Identity = key.Sum("identity", string(r.Key()), reason)
	default:
		e.Secrets = nil
		endpoint, _ := json.Marshal(e)
		if spec.Personal != nil { // its catalog may be empty for want of a credential
			endpoint = append(endpoint, "personal"...)
		}
		next.Identity = key.Sum("identity", string(r.Key()), string(endpoint))
	}
	if next.Identity != r.Identity || next.Identity == "" {
		// The catalog belonged to another identity, unless its credential was only renewed.
		// The new epoch fences off whatever the owner was still doing for the old one.
		if next.Identity != "" && renews(key, r, spec) {
			MarkStale(r, now)
		} else {
			r.Catalog, r.Held, r.StaleSince, r.Connections = nil, nil, time.Time{}, 0
		}
		r.Retry = nil
		r.Epoch++
		SetState(r, state, "", reason, now)
	}
	if r.Asleep { // it is listed once after each change
		ListAgain(r, now)
	}
	if next.Identity != r.Identity || spec.Replicas == 0 {
		r.Replicas = nil
	}
	if !spec.Hold {
		r.Held, r.Approved, r.ApprovedBy = nil, nil, ""
	}
	r.Registration = next
	return true
}

// Tombstone marks r removed, for its owner to announce and purge.
func Tombstone(r *events.Record, now time.Time) {
	r.Removed, r.Catalog, r.Held, r.Retry, r.Approved, r.Callers = true, nil, nil, nil, nil, nil
	r.Registration, r.Kept, r.Asleep = events.Registration{}, nil, false
	r.Replicas, r.ApprovedBy = nil, ""
	r.Epoch++
	Emit(r, now, events.Event{Type: events.Removed})
}

// Successor returns a new record for the key of old, which is nil or a
// tombstone. It takes over the revision count and any events not yet sent.
func Successor(old *events.Record, tenant, name string, floor uint64) *events.Record {
	r := &events.Record{Tenant: tenant, Name: name, UID: NewUID(), Revision: floor}
	if old != nil {
		r.Revision, r.Events, r.Sent, r.Owner, r.Epoch = max(old.Revision, floor), old.Events, old.Sent, old.Owner, old.Epoch
	}
	return r
}

// Spec opens a record's spec. One with a key that this build does not know may restrict
// in a way that it cannot enforce, and fails with [store.ErrNewerFormat].
func Spec(key *seal.Key, r *events.Record) (*events.Spec, error) {
	plain, err := key.Open(r.Spec, specBinding(r)...)
	if err != nil {
		return nil, fmt.Errorf("opening the spec of %q: %w; register the server again", r.Name, err)
	}
	if format := gjson.GetBytes(plain, "v").Int(); format > specFormat {
		return nil, &newerSpecError{r.Name, []string{fmt.Sprint("format-", format)}}
	}
	var s sealedSpec
	strict := json.NewDecoder(bytes.NewReader(plain))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&s); err != nil {
		if keys := rawjson.Unknown[events.Spec]([]byte(gjson.GetBytes(plain, "spec").Raw)); len(keys) > 0 {
			return nil, &newerSpecError{r.Name, keys}
		}
		if err := json.Unmarshal(plain, &s); err != nil { // a member beside the spec restricts nothing
			return nil, fmt.Errorf("reading the spec of %q: %w", r.Name, err)
		}
	}
	s.Spec.Placement, s.Spec.Recipe = withNeeds(s.Spec.Placement, nil), s.Recipe
	return &s.Spec, nil
}

// specBinding ties a spec to its place, and to the caller of a private instance.
func specBinding(r *events.Record) []string {
	binding := []string{"spec", r.Tenant, r.Name, string(r.Key())}
	if r.Private != nil {
		binding = append(binding, r.Private.Caller)
	}
	return binding
}

// HeldBinding returns the binding of an entry of r's Held. It differs from that
// of an approved catalog, so that copying one over the other approves nothing.
func HeldBinding(r *events.Record, caller string) []string {
	return []string{"held", r.Tenant, r.Name, caller}
}

// ApprovedBinding returns the binding of an entry of r's Approved.
func ApprovedBinding(r *events.Record, caller string) []string {
	return []string{"approved", r.Tenant, r.Name, caller}
}

// With sets an entry of one of a record's maps, which may be nil.
func With[V any](m map[string]V, caller string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[caller] = value
	return m
}

// InstanceKey returns the key of a caller's private instance of parent's server.
// The session counts only if the server is shared per session.
func InstanceKey(key *seal.Key, parent *events.Record, caller, session string) events.Key {
	if parent.Sharing != events.PerSession {
		session = ""
	}
	return events.PrivateKey(key.Sum("instance", parent.Tenant, parent.Name, Origin(parent, caller), caller, session))
}

// Origin identifies what a caller's instance of parent's server is made from.
func Origin(parent *events.Record, caller string) string {
	return parent.UID + "." + parent.SpecSum + "." + parent.Callers[caller]
}

func check(spec events.Spec) error {
	for _, label := range slices.Sorted(maps.Keys(spec.Placement)) {
		if _, reserved := NeededFeature(label); reserved {
			return fmt.Errorf("the placement label %q is reserved: choose one that does not start with %q", label, needPrefix)
		}
	}
	if err := checkReplicas(spec); err != nil {
		return err
	}
	if err := checkPersonal(spec); err != nil {
		return err
	}
	if err := checkForwardHeaders(spec.ForwardHeaders); err != nil {
		return err
	}
	if err := checkApprovals(spec.Approvals); err != nil {
		return err
	}
	if err := checkStart(spec); err != nil {
		return err
	}
	e := spec.Endpoint
	switch {
	case spec.View.SpillOver != 0 && spec.View.SpillOver < events.MinSpillOver:
		return fmt.Errorf("spillOver must be at least %d bytes", events.MinSpillOver)
	case spec.Sharing != "" && spec.Sharing != events.PerCaller && spec.Sharing != events.PerSession && spec.Sharing != events.PerProject:
		return fmt.Errorf("sharing %q is not known", spec.Sharing)
	case spec.Sharing != "" && spec.Exclusive:
		return errors.New("an exclusive server runs once, so it cannot have an instance per " + string(spec.Sharing))
	case spec.Sharing == events.PerProject && spec.Local == nil:
		return errors.New(`sharing "project" needs the entry as it was written: register the server from a config file, or with toolberth add`)
	case spec.Lacks() != "":
		return nil
	case (e.Command == "") == (e.URL == ""):
		return errors.New("a server needs either a command or a URL")
	case e.Command != "" && e.Transport != "" && e.Transport != events.Stdio:
		return fmt.Errorf("transport %q needs a URL, not a command", e.Transport)
	case e.Command != "":
		return nil
	case e.Sandbox != nil:
		return errors.New("only a server with a command can have a sandbox")
	}
	return CheckURL(e)
}

// CheckURL reports why an endpoint is not one for HTTP, without quoting its URL.
func CheckURL(e events.Endpoint) error {
	if e.Transport != "" && e.Transport != events.HTTP && e.Transport != events.SSE {
		return fmt.Errorf("transport %q cannot be used with a URL", e.Transport)
	}
	if u, err := url.Parse(e.URL); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("the URL must start with http:// or https:// and name a host")
	}
	return nil
}

// target is the part of an endpoint that is shown to everyone.
func target(e events.Endpoint) string {
	shown := ""
	if u, err := url.Parse(e.URL); e.Command == "" && err == nil && u.Host != "" {
		shown = u.Scheme + "://" + u.Host
	} else if e.Command != "" {
		shown = filepath.Base(e.Command)
	}
	for _, secret := range e.Secrets {
		if len(secret) >= 6 {
			shown = strings.ReplaceAll(shown, secret, "***")
		}
	}
	return cut(shown, maxTargetBytes)
}
