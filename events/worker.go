package events

import "time"

// Worker is a worker's heartbeat.
type Worker struct {
	Format int `json:"v"`
	// ID is new for every process.
	ID         string            `json:"id"`
	Host       string            `json:"host,omitempty"`
	Version    string            `json:"version,omitempty"`
	Started    time.Time         `json:"started"`
	Labels     map[string]string `json:"labels,omitempty"`
	AllowStdio bool              `json:"allowStdio,omitempty"`
	// Features names the keys of a spec that it enforces beyond those of the first release.
	Features []string `json:"features,omitempty"`
	// Store is the ID of the store that it works on. The first release names none.
	Store string `json:"store,omitempty"`
	// Draining is set once the worker takes no more servers, and Gone on its
	// last beat.
	Draining bool `json:"draining,omitempty"`
	Gone     bool `json:"gone,omitempty"`

	// Servers, Connections and Calls are how many it owns, holds and is running.
	Servers     int `json:"servers"`
	Connections int `json:"connections"`
	Calls       int `json:"calls"`
}

// Activity is what only a server's owner knows about it.
type Activity struct {
	Server string `json:"server"`
	// Listed is when a listing last succeeded.
	Listed    time.Time `json:"listed,omitzero"`
	Transport Transport `json:"transport,omitempty"`
	Protocol  string    `json:"protocol,omitempty"`
	// Streaming says whether a change stream is open.
	Streaming bool `json:"streaming,omitempty"`
	// Slowed says that its list changes so often that it is read less often than that.
	Slowed bool `json:"slowed,omitempty"`

	// Calls and Failures count finished calls under this owner, and Busy is the
	// time they took in all. A result marked isError counts as a failure, and so
	// does a call that found the server down. Other refusals are not counted.
	Calls    uint64   `json:"calls"`
	Failures uint64   `json:"failures"`
	Busy     Duration `json:"busy"`
	// Streak counts the calls that failed since one succeeded, but for their callers' mistakes.
	// LastFailure classes the last failure without quoting a result, which belongs to its caller.
	Streak      int    `json:"streak,omitempty"`
	LastFailure string `json:"lastFailure,omitempty"`
	// LastError says more of it, to that caller and to admins.
	LastError *CallError `json:"lastError,omitempty"`
	Running   int        `json:"running"`
	Queued    int        `json:"queued"`
	// Instances counts the connections that run for local clients, beside the server's own.
	Instances int `json:"instances,omitempty"`
	// Starting says that a connection is being made.
	Starting bool `json:"starting,omitempty"`
	// Endpoint is the command with its arguments, or the URL, with known secrets struck.
	// LoginLink is one that a child has printed and seems to wait on. Both are for admins.
	Endpoint  string `json:"endpoint,omitempty"`
	LoginLink string `json:"loginLink,omitempty"`
	// Sandbox says, for admins, what a confined child is allowed.
	Sandbox string `json:"sandbox,omitempty"`
	// Withheld names, for admins, the variables that a child seems to need and is not given.
	Withheld []string `json:"withheld,omitempty"`
	// Stderr is the tail of a child's stderr, with known secrets struck.
	Stderr string `json:"stderr,omitempty"`
}

// CallError is how one call failed.
type CallError struct {
	Time time.Time `json:"time"`
	// Kind and Name say what was called.
	Kind Kind   `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
	// Person is what people call a Caller who has signed in.
	Caller string `json:"caller,omitempty"`
	Person string `json:"person,omitempty"`
	// Text is the start of the error, with known secrets and the call's arguments struck.
	Text string `json:"text"`
	// Mistake marks an error that its caller seems to have caused.
	Mistake bool `json:"mistake,omitempty"`
	// Personal marks one from the caller's own account, which nobody else is shown.
	Personal bool `json:"personal,omitempty"`
}

// Failing reports whether the server keeps failing its calls, however well it lists.
func (a Activity) Failing() bool { return a.Streak >= 3 }
