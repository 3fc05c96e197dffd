package rpc

// Inspect is the body of an [OpInspect] that names no server. It may be left out.
type Inspect struct {
	// OutputOf names a server, of whose local clients' instances one is to show its stderr.
	OutputOf string `json:"outputOf,omitempty"`
}
