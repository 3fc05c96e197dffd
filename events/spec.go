package events

// MaxSpecBytes is the size of the largest [Spec], as JSON. A larger one is registered as invalid.
const MaxSpecBytes = 256 << 10

// Spec is a server's registration, with every variable already expanded. It
// holds secrets, so it is stored only sealed under the fleet key.
type Spec struct {
	Name     string   `json:"name"`
	Endpoint Endpoint `json:"endpoint"`
	// Disabled keeps the server registered but not connected.
	Disabled bool `json:"disabled,omitempty"`
	// Invalid is the reason why the server cannot run. Every watcher can read
	// it, so it must not quote a secret.
	Invalid string `json:"invalid,omitempty"`
	View    View   `json:"view,omitzero"`
	Limits  Limits `json:"limits,omitzero"`
	// Placement lists labels that a worker must have to own the server.
	Placement map[string]string `json:"placement,omitempty"`
	// Exclusive stops the old connection before a new one starts, anywhere in
	// the fleet.
	Exclusive bool    `json:"exclusive,omitempty"`
	Sharing   Sharing `json:"sharing,omitempty"`
	// Personal is set if no caller may use the entry's credential.
	Personal *Personal `json:"credentials,omitempty"`
	// Start says when the server is connected.
	Start Start `json:"start,omitempty"`
	// Replicas is how many workers hold a connection each, under the one name and catalog.
	Replicas ReplicaCount `json:"replicas,omitempty"`
	// Tasks offers MCP clients its tools as tasks, and has their long calls become tasks.
	Tasks bool `json:"tasks,omitempty"`
	// ForwardHeaders names the headers of a client's HTTP request that go upstream with its call.
	ForwardHeaders []string `json:"forwardHeaders,omitempty"`
	// Recipe is set if commands printed part of the endpoint, and is a digest of all the rest.
	// A new endpoint with the same Recipe is a renewal, through which the catalog stays on offer.
	Recipe string `json:"-"`
	// Waiting marks a spec that is invalid only because such a command has not run. Applying
	// it changes nothing, and keeps its server from being pruned.
	Waiting bool `json:"-"`
	// Hold withholds new and changed definitions until they are approved.
	Hold bool `json:"hold,omitempty"`
	// RetryTools has globs of the tools that may be sent once more when the
	// outcome of a call is unknown.
	RetryTools []string `json:"retryTools,omitempty"`
	// Rules allow, deny or hold tool calls by their arguments and callers.
	Rules []Rule `json:"rules,omitempty"`
	// Approvals has the settings for the calls that a rule holds.
	Approvals *ApprovalSettings `json:"approvals,omitempty"`
	// AuditPayloads adds arguments and results to the audit records of calls.
	AuditPayloads bool `json:"auditPayloads,omitempty"`
	// Login has the settings of a person's OAuth login.
	Login Login `json:"login,omitzero"`
	// Local is set if a local client brings its own folder or variables.
	Local *Local `json:"local,omitempty"`
	// Project is set if the server belongs to one project.
	Project Project `json:"project,omitzero"`
	// SecretFiles are the files that it was read from, which its sandbox keeps from the child.
	SecretFiles []string `json:"secretFiles,omitempty"`
}

// Endpoint says how to reach a server and as whom. It is the server's identity:
// when any of it changes, the connection is replaced and the catalog dropped.
type Endpoint struct {
	Transport Transport         `json:"transport,omitempty"`
	Command   string            `json:"command,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Dir       string            `json:"dir,omitempty"`
	URL       string            `json:"url,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	// Protocol pins an MCP version, such as "2025-06-18", and skips the probe.
	Protocol string `json:"protocol,omitempty"`
	// Roots are the URIs offered to the server. With none, roots are not advertised.
	Roots []string `json:"roots,omitempty"`
	// Interactive lets the server ask a caller for elicitation and sampling.
	Interactive bool `json:"interactive,omitempty"`
	// NoSampling narrows Interactive to elicitation.
	NoSampling bool   `json:"noSampling,omitempty"`
	TLS        *TLS   `json:"tls,omitempty"`
	OAuth      *OAuth `json:"oauth,omitempty"`
	// Secrets lists values inside the other fields that must be struck from
	// errors and from a child's stderr even where they appear alone.
	Secrets []string `json:"secrets,omitempty"`
	// Guarded keeps every connection for the server to public addresses, and those that
	// its worker allows. It is set for a server that came through the HTTP API.
	Guarded bool `json:"guarded,omitempty"`
	// InheritEnv has globs of the variables that a child inherits beyond the basic ones.
	InheritEnv []string `json:"inheritEnv,omitempty"`
	// Inherited, unless it is nil, is all that the child inherits: a local client's
	// variables in place of the worker's.
	Inherited map[string]string `json:"inherited,omitzero"`
	// Sandbox, if set, confines the child. Where it cannot be enforced, the server is invalid.
	Sandbox *Sandbox `json:"sandbox,omitempty"`
}

// Transport is how MCP messages reach a server. With a URL, the zero value
// tries streamable HTTP and then SSE.
type Transport string

// The transports.
const (
	// Stdio is a child process, HTTP streamable HTTP, and SSE its forerunner.
	Stdio Transport = "stdio"
	HTTP  Transport = "http"
	SSE   Transport = "sse"
)

// TLS is a server's own trust and client certificate, as PEM text.
type TLS struct {
	CA   string `json:"ca,omitempty"`
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty"`
}

// OAuth configures how tokens for a server are obtained. Whatever is left out
// is discovered from the server.
type OAuth struct {
	// ClientCredentials has the owner fetch tokens by itself, with no login.
	ClientCredentials bool     `json:"clientCredentials,omitempty"`
	ClientID          string   `json:"clientId,omitempty"`
	ClientSecret      string   `json:"clientSecret,omitempty"`
	Scopes            []string `json:"scopes,omitempty"`
	TokenURL          string   `json:"tokenUrl,omitempty"`
	// CallbackPort fixes the loopback port of a login's redirect URI.
	CallbackPort int `json:"callbackPort,omitempty"`
	// Strict refuses an authorization server that departs from the specifications.
	Strict bool `json:"strict,omitempty"`
}

// Sharing says who shares one connection. The zero value is the whole fleet.
type Sharing string

// The kinds of sharing that give private instances.
const (
	PerCaller  Sharing = "caller"
	PerSession Sharing = "session"
)
