package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/store"
)

// features has every key of a spec that the first release does not know, as a path
// in its JSON such as "limits.burst". A spec that sets one needs a worker that names it.
var features = []string{
	"endpoint.oauth.strict", "login", "login.redirectUri", "login.authorizationParams",
	"start",
	"endpoint.noSampling",
	"tasks",
	"forwardHeaders",
	"approvals", "approvals.timeout", "approvals.webhook", "approvals.webhook.url", "approvals.webhook.secret", "approvals.webhook.guarded",
	"replicas",
	"view.spillOver",
	"rules", "rules.tools", "rules.when", "rules.then", "rules.reason", "rules.selfApprove",
	"endpoint.guarded",
	"endpoint.sandbox", "endpoint.sandbox.read", "endpoint.sandbox.write", "endpoint.sandbox.network",
	"endpoint.sandbox.denyRead", "endpoint.sandbox.denyWrite", "secretFiles",
	"credentials", "credentials.keys",
	"endpoint.inheritEnv", "endpoint.inherited", "project", "project.folder", "project.name",
	"local", "local.entry", "local.dialect", "local.base", "local.folder", "local.values", "local.lacks",
}

// looseGlobs is the feature of a filter with "\_". The first release reads that as a
// plain "_", and would run a tool that the filter hides.
const looseGlobs = "view.looseGlobs"

// Features returns what this build can enforce, for a worker's heartbeat.
func Features() []string { return append(slices.Clone(features), looseGlobs) }

// A needed feature is a placement label, which workers of every release honour. No
// worker can be given one, since --label ends a key at its first "=".
const (
	needPrefix = "needs="
	needValue  = "a-newer-worker"
)

// NeededFeature returns the feature that a placement label stands for, if it is reserved.
func NeededFeature(label string) (string, bool) { return strings.CutPrefix(label, needPrefix) }

// needsOf returns the features that a spec needs.
func needsOf(spec events.Spec) []string {
	plain, _ := json.Marshal(spec) // plain data always encodes
	needs := slices.DeleteFunc(slices.Clone(features), func(path string) bool { return !gjson.GetBytes(plain, path).Exists() })
	if slices.ContainsFunc(slices.Concat(spec.View.Include, spec.View.Exclude), func(filter string) bool { return glob.Strict(filter) != filter }) {
		needs = append(needs, looseGlobs)
	}
	return needs
}

// withNeeds returns a placement whose reserved labels are those of the features.
func withNeeds(placement map[string]string, needs []string) map[string]string {
	placement = maps.Clone(placement)
	maps.DeleteFunc(placement, func(label, _ string) bool { return strings.HasPrefix(label, needPrefix) })
	for _, feature := range needs {
		placement = With(placement, needPrefix+feature, needValue)
	}
	return placement
}

// MayOwn reports whether the server may be placed on the worker. Any worker may
// look after a record that needs no connection.
func MayOwn(w *events.Worker, r *events.Record) bool {
	if !r.Runs() {
		return true
	}
	for label, want := range r.Placement {
		if feature, needed := NeededFeature(label); needed {
			if !slices.Contains(w.Features, feature) {
				return false
			}
		} else if got, ok := w.Labels[label]; !ok || got != want {
			return false
		}
	}
	return w.AllowStdio || r.Transport != events.Stdio
}

// newerSpecError is a spec that only a later version can run.
type newerSpecError struct {
	server string
	needs  []string
}

func (e *newerSpecError) Error() string {
	return fmt.Sprintf("the spec of %q needs %q: %v", e.server, e.needs, store.ErrNewerFormat)
}

func (e *newerSpecError) Unwrap() error { return store.ErrNewerFormat }

// Decline is what an owner writes when [Spec] fails with err. A spec that a later version
// wrote stays registered, and [MayOwn] then refuses this build. Any other makes the
// server invalid, until the next registration replaces it.
func Decline(r *events.Record, err error, now time.Time) {
	if newer, ok := errors.AsType[*newerSpecError](err); ok {
		for _, feature := range newer.needs {
			r.Placement = With(r.Placement, needPrefix+feature, needValue)
		}
		return
	}
	r.Identity, r.SpecSum, r.Catalog, r.Retry = "", "", nil, nil
	r.Epoch++
	SetState(r, events.Invalid, events.CauseStore, err.Error(), now)
}
