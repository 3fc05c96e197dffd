// Package local is the part of `toolberth stdio` that stands in for its MCP client as the
// parent of a server: it brings that client's folder and variables to a worker on this machine.
package local

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"os"
	"sync"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
)

// host is read once, as a worker reads it: a laptop's name can change with its network.
var host, _ = os.Hostname()

// Options say what an MCP client would have given to a server that it started by itself.
type Options struct {
	// Folder is the project's, from [Folder], or empty if there is none.
	Folder string `json:"folder,omitempty"`
	// NoRoots is for a client that offers its servers no roots.
	NoRoots bool `json:"noRoots,omitempty"`
	// Env and PID are those of the `toolberth stdio` that the client started.
	Env map[string]string `json:"env,omitempty"`
	PID int               `json:"pid,omitempty"`
	// ReadByAnother is a config file that was read with another client's variables, as a
	// background serve's is. Its entries do not fall back on those.
	ReadByAnother string `json:"readByAnother,omitempty"`
	// CalledBefore says that the client has called tools through a serve that has since ended.
	CalledBefore bool `json:"calledBefore,omitempty"`
}

// Client is one local client. It is safe for concurrent use.
type Client struct {
	opts    Options
	key     *seal.Key
	log     *slog.Logger
	session string
	// projects are the folders whose servers are the client's.
	projects []string

	mu      sync.Mutex
	brought map[string]reading // by server
	warned  map[string]bool    // of servers that run elsewhere
	called  map[string]callee  // by server, at the last call
}

// callee is the instance that answered a call, and its child if that is known.
type callee struct{ uid, child string }

// reading is one registration as the client has read it. It is kept, so that a file that
// the entry names cannot take a running instance away by changing.
type reading struct {
	specSum string
	brought registry.Brought
}

// New returns the local client of the fleet with that key.
func New(key *seal.Key, log *slog.Logger, o Options) *Client {
	return &Client{
		opts: o, key: key, log: log, session: rand.Text(), projects: projectsOf(o.Folder),
		brought: map[string]reading{}, warned: map[string]bool{}, called: map[string]callee{},
	}
}

// Worker returns the worker on this machine that runs the client's instances of a server.
// All local clients choose alike, and so meet in one instance.
func (c *Client) Worker(parent *events.Record, live []events.Worker) (id string, elsewhere bool) {
	for _, w := range live {
		switch {
		case !registry.MayOwn(&w, parent):
		case host == "" || w.Host != host:
			elsewhere = true
		case w.Draining:
		case w.ID == parent.Owner:
			return w.ID, false
		case id == "" || w.ID < id:
			id = w.ID
		}
	}
	if id != "" || !elsewhere {
		return id, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.warned[parent.Name] {
		c.warned[parent.Name] = true
		c.log.Warn("no worker on this machine can run the server, so it gets neither this client's folder nor its variables", "server", parent.Name)
	}
	return "", true
}

// Bring returns the server's endpoint as this client has it, sealed for that worker.
func (c *Client) Bring(parent *events.Record, worker string) ([]byte, *events.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.brought[parent.Name]
	if known.specSum != parent.SpecSum {
		e, err := c.endpoint(parent)
		if err != nil {
			return nil, events.Errorf(events.Unavailable, "server %q cannot run for this client: %v", parent.Name, err)
		}
		known = reading{parent.SpecSum, registry.Brought{Endpoint: e, Sum: registry.EndpointSum(c.key, e), Session: c.session, PID: c.opts.PID}}
		c.brought[parent.Name] = known
	}
	return known.brought.Seal(c.key, parent, worker), nil
}

// Called notes a call of an instance's child, and reports whether the last call went to another.
func (c *Client) Called(instance *events.Record, child string) (replaced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, known := c.called[instance.Name]
	c.called[instance.Name] = callee{instance.UID, cmp.Or(child, last.child)}
	if !known {
		return c.opts.CalledBefore
	}
	return last.uid != instance.UID || child != "" && last.child != "" && last.child != child
}

func (c *Client) endpoint(parent *events.Record) (events.Endpoint, error) {
	spec, err := registry.Spec(c.key, parent)
	switch {
	case err != nil:
		return events.Endpoint{}, err
	case spec.Local == nil:
		return events.Endpoint{}, errNotLocal
	case spec.Local.Folder && c.opts.Folder == "":
		return events.Endpoint{}, errNoFolder
	}
	if parent.Source == c.opts.ReadByAnother && parent.Source != "" {
		spec.Local.Values = nil
	}
	e, err := config.Reread(spec, c.opts.Folder, config.Options{Home: c.opts.Env["HOME"], LookupEnv: func(name string) (string, bool) {
		return environ.Lookup(c.opts.Env, name)
	}})
	if e.Command != "" {
		e.Inherited = environ.Inherit(c.opts.Env, e.InheritEnv)
	}
	if c.opts.NoRoots {
		e.Roots = nil
	}
	return e, err
}
