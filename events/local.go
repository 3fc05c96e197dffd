package events

// PerProject gives each project folder an instance of its own. Only a local client
// has a folder: see [Local].
const PerProject Sharing = "project"

// LocalOnly is the state of a server whose entry needs a variable or a file that the
// reader of its config lacked. The fleet does not connect to it, and a local client that
// has what is lacking gets an instance.
const LocalOnly State = "local-only"

// Local is set on a server whose endpoint depends on its client's folder or variables.
// A local client, which is a `toolberth stdio` on a worker's machine, reads the entry
// again with its own, and brings the endpoint that results.
type Local struct {
	// Entry is the entry as it was written, in JSON, and Dialect that of its file.
	Entry   Raw    `json:"entry"`
	Dialect string `json:"dialect"`
	// Base is the folder that the entry's relative paths start from.
	Base string `json:"base"`
	// Folder says that the server runs in the client's folder.
	Folder bool `json:"folder,omitempty"`
	// Values has the variables that the entry refers to, for a client that lacks them.
	Values map[string]string `json:"values,omitempty"`
	// Lacks says why the spec has no endpoint of its own. It quotes no secret.
	Lacks string `json:"lacks,omitempty"`
}

// Project ties a server to one project: local clients in others are not offered it.
type Project struct {
	Folder string `json:"folder"`
	// Name is what that project calls the server.
	Name string `json:"name"`
}

// Lacks returns [Local.Lacks], or "" for a spec that has an endpoint of its own.
func (s *Spec) Lacks() string {
	if s.Local == nil {
		return ""
	}
	return s.Local.Lacks
}
