package rpc

import "github.com/toolberth/toolberth/events"

// OpLook answers a local client's [Open] with a [Description] of the catalog that it should
// be shown. It starts the client's instance only if no stored catalog will do. A
// description with no record says that the server's own catalog is the one.
const OpLook Op = "look"

// Local is a client that can bring its own folder and variables to a server whose spec has Local.
type Local interface {
	// Worker returns the worker on the client's machine that runs its instances of the
	// server, or "" if there is none now. elsewhere says that only other machines run the server.
	Worker(parent *events.Record, live []events.Worker) (id string, elsewhere bool)
	// Bring returns the client's [Open.Local] for that worker.
	Bring(parent *events.Record, worker string) ([]byte, *events.Error)
	// Called notes a call of an instance, with its [Reply.Child], and reports whether the
	// client's last call of that server went to another instance or child.
	Called(instance *events.Record, child string) (replaced bool)
	// NameOf returns what the client calls a server that belongs to a project, or "" if
	// it works in another project.
	NameOf(r *events.Record) string
}
