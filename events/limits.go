package events

import (
	"cmp"
	"time"
)

// Limits are a server's timeouts and caps. A zero field means its default,
// which [Spec.EffectiveLimits] fills in.
type Limits struct {
	// Connect is how long a dial and its handshake may take.
	Connect Duration `json:"connectTimeout,omitempty"`
	// Probe is how long the protocol probe may take before initialize is tried.
	Probe Duration `json:"probeTimeout,omitempty"`
	// Page is how long one page of a listing may take, and Listing all of them.
	Page    Duration `json:"pageTimeout,omitempty"`
	Listing Duration `json:"listTimeout,omitempty"`
	// MaxPages and MaxListingBytes cap one listing.
	MaxPages        int `json:"maxPages,omitempty"`
	MaxListingBytes int `json:"maxListingBytes,omitempty"`

	// Reconnects wait from BackoffMin, doubling up to BackoffMax, and start
	// over once the server has been ready for BackoffReset.
	BackoffMin   Duration `json:"backoffMin,omitempty"`
	BackoffMax   Duration `json:"backoffMax,omitempty"`
	BackoffReset Duration `json:"backoffReset,omitempty"`
	// Cooldown is how long notifications wait after a failed or churning refresh.
	Cooldown Duration `json:"cooldown,omitempty"`
	// Poll is the time between listings with no change stream, PollStreaming
	// with one, and PollEmpty at most while there are no tools.
	Poll          Duration `json:"pollInterval,omitempty"`
	PollStreaming Duration `json:"streamPollInterval,omitempty"`
	PollEmpty     Duration `json:"emptyPollInterval,omitempty"`
	// RefreshWait is how long an explicit refresh waits for snapshot calls.
	RefreshWait Duration `json:"refreshWait,omitempty"`

	// ConnectionWait is how long a call waits for a connection.
	ConnectionWait Duration `json:"connectionWait,omitempty"`
	// Call is how long a call may go without progress, and CallTotal in all.
	Call      Duration `json:"callTimeout,omitempty"`
	CallTotal Duration `json:"maxCallTime,omitempty"`
	// MaxRequestBytes caps a call's params, and MaxResultBytes its result.
	MaxRequestBytes int `json:"maxRequestBytes,omitempty"`
	MaxResultBytes  int `json:"maxResultBytes,omitempty"`
	// Concurrency is how many calls run at once, and Queue how many may wait.
	// While Concurrency is unset, a stdio server runs tools that are not marked
	// read-only one at a time.
	Concurrency int `json:"concurrency,omitempty"`
	Queue       int `json:"queue,omitempty"`

	// MaxInstances caps a server's private instances; Idle ends an unused one.
	MaxInstances int      `json:"maxInstances,omitempty"`
	Idle         Duration `json:"idleTimeout,omitempty"`
	// History is how many revisions are kept.
	History int `json:"history,omitempty"`
}

// EffectiveLimits returns the server's limits with every default filled in.
func (s *Spec) EffectiveLimits() Limits {
	const second, minute, mib = Duration(time.Second), Duration(time.Minute), 1 << 20
	l := s.Limits
	connect, request, concurrency := 30*second, 32*mib, 256
	if s.Endpoint.Command != "" {
		connect, request, concurrency = minute, 8*mib, 16
	}
	l.Connect = cmp.Or(l.Connect, connect)
	l.Probe = cmp.Or(l.Probe, 3*second)
	l.Page = cmp.Or(l.Page, 30*second)
	l.Listing = cmp.Or(l.Listing, 30*second)
	l.MaxPages = cmp.Or(l.MaxPages, 100)
	l.MaxListingBytes = cmp.Or(l.MaxListingBytes, 32*mib)
	l.BackoffMin = cmp.Or(l.BackoffMin, second/4)
	l.BackoffMax = cmp.Or(l.BackoffMax, 30*second)
	l.BackoffReset = cmp.Or(l.BackoffReset, 10*second)
	l.Cooldown = cmp.Or(l.Cooldown, 5*second)
	l.PollStreaming = cmp.Or(l.PollStreaming, l.Poll, 5*minute)
	l.Poll = cmp.Or(l.Poll, minute)
	l.PollEmpty = cmp.Or(l.PollEmpty, minute)
	l.RefreshWait = cmp.Or(l.RefreshWait, 30*second)
	l.ConnectionWait = cmp.Or(l.ConnectionWait, 5*second)
	l.Call = cmp.Or(l.Call, minute)
	l.CallTotal = cmp.Or(l.CallTotal, max(10*minute, l.Call))
	l.MaxRequestBytes = cmp.Or(l.MaxRequestBytes, request)
	l.MaxResultBytes = cmp.Or(l.MaxResultBytes, 32*mib)
	l.Concurrency = cmp.Or(l.Concurrency, concurrency)
	l.Queue = cmp.Or(l.Queue, 256)
	instances := 32
	if s.Endpoint.URL != "" && s.Sharing == PerCaller { // each is a connection, not a process
		instances = 1024
	}
	l.MaxInstances = cmp.Or(l.MaxInstances, instances)
	l.Idle = cmp.Or(l.Idle, 5*minute)
	l.History = cmp.Or(l.History, 64)
	return l
}
