package setup

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/setup/edit"
)

// server is an entry of toolberth's file.
type server struct {
	endpoint
	offer
	sharing string
	// connect is how long its client waits for it to start, if that is longer than toolberth does.
	connect events.Duration
}

// tuningKeys may differ between two entries that are still one server.
var tuningKeys = []string{"start", "sharing", "inheritCwd", "inheritEnv", "roots", "interactive", "connectTimeout", "callTimeout", "idleTimeout"}

func newServer(ep endpoint, o offer, connect events.Duration) server {
	s := server{endpoint: ep, offer: o, sharing: ep.sharing()}
	switch {
	case s.sharing == byProject: // those ask nothing, and get their project as a root with no key
		s.offer = offer{}
	case ep.Command == "" && !ep.isLoopback(): // a folder means nothing on another machine
		s.roots = false
	}
	usual := events.Spec{Endpoint: events.Endpoint{Transport: events.Stdio}}
	if connect > usual.EffectiveLimits().Connect {
		s.connect = connect
	}
	return s
}

// object returns the entry as it is written.
func (s server) object() (object edit.Object) {
	add := func(key string, value any, wanted bool) {
		if wanted {
			object = append(object, edit.Member{Key: key, Value: value})
		}
	}
	add("command", s.Command, s.Command != "")
	add("args", s.Args, len(s.Args) > 0)
	add("env", s.Env, len(s.Env) > 0)
	add("envFile", s.EnvFile, s.EnvFile != "")
	add("cwd", s.Cwd, s.Cwd != "")
	add("type", s.Type, s.Type != "")
	add("url", s.URL, s.URL != "")
	add("headers", s.Headers, len(s.Headers) > 0)
	add("start", events.OnUse, true)
	add("sharing", s.sharing, s.sharing != "")
	add("inheritCwd", true, s.sharing == bySession) // which also has the instance last as long as its client
	// What a client passes to `toolberth stdio` is what it passed to the server. For a URL it only fills in placeholders.
	add("inheritEnv", []string{"*"}, s.Command != "")
	add("inheritEnv", []string{}, s.Command == "")
	add("roots", []string{"."}, s.roots)
	add("interactive", interactiveValues[s.asks], s.asks != asksNothing)
	add("connectTimeout", s.connect.Std().String(), s.connect > 0)
	add("callTimeout", "24h", true) // so that each client's own timeout is the one that counts
	return object
}

// servedBy reports whether an entry of toolberth's file can stand in for this server. One
// that the user has added a filter or any other key to cannot.
func (s server) servedBy(entry map[string]any) bool {
	rest := maps.Clone(entry)
	maps.DeleteFunc(rest, func(key string, _ any) bool { return slices.Contains(tuningKeys, key) })
	private := s.sharing == "" || entry["sharing"] == s.sharing || entry["sharing"] == bySession
	return edit.Equal(rest, s.endpoint) && entry["inheritEnv"] != nil && private && offerOf(entry).with(s.offer) == offerOf(entry)
}

var notInName = lazyregexp.New(`[^\pL\pN._-]+`)

// serverName returns a name that any client passes on as it is.
func serverName(name string) string {
	const longest = 80 // bytes, so that two and a number make a name too
	name = notInName.ReplaceAllString(name, "-")
	name = strings.Trim(strings.ToValidUTF8(name[:min(len(name), longest)], ""), "-")
	if name == "" {
		return "server"
	}
	return name
}

// namedServer is a server that a run adds.
type namedServer struct {
	name string
	server
}

// nameServers gives each entry its server, which is an equal one if there is any, and
// returns the new ones. Their names are neither in toolberth's file nor taken.
func (p *Plan) nameServers(file *edit.Document, taken []string) (added []namedServer) {
	taken = p.namesTaken(file, taken)
	for _, e := range p.Pending() {
		if e.move == nil {
			continue
		}
		s := e.move.server
		e.Server, e.Sharing = s.findIn(file), s.sharing
		if e.Server != "" {
			continue
		}
		i := slices.IndexFunc(added, func(other namedServer) bool { return edit.Equal(other.endpoint, s.endpoint) })
		if i < 0 {
			i, added = len(added), append(added, namedServer{e.freeName(taken), s})
			taken = append(taken, added[i].name)
		}
		added[i].offer, added[i].connect = added[i].with(s.offer), max(added[i].connect, s.connect)
		e.Server = added[i].name
	}
	return added
}

// findIn returns the entry of toolberth's file that best stands in for the server, or "".
func (s server) findIn(file *edit.Document) (found string) {
	for _, name := range slices.Sorted(maps.Keys(file.Object(serversKey))) {
		if entry := file.Object(serversKey, name); s.servedBy(entry) && offerOf(entry) == s.offer {
			return name
		} else if s.servedBy(entry) && found == "" {
			found = name
		}
	}
	return found
}

func (p *Plan) namesTaken(file *edit.Document, others []string) []string {
	return slices.Concat(others, slices.Collect(maps.Keys(file.Object(serversKey))), p.namesInUse())
}

// freeName returns the entry's name, or else that with its project's or its client's, and a number if need be.
func (e *Entry) freeName(taken []string) string {
	name, whose := serverName(e.Name), e.client.flag
	if e.Project != "" {
		whose = serverName(filepath.Base(e.Project))
	}
	for n := 1; slices.Contains(taken, name); n++ {
		name = serverName(e.Name) + "-" + whose
		if n > 1 {
			name += fmt.Sprint("-", n)
		}
	}
	return name
}
