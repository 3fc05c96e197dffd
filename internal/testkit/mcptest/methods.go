package mcptest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

const allCapabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}}`

// answer returns the reply to a message of any transport; nil if it needs none.
func (s *Server) answer(r *Request) *Reply {
	if r.Method == "" {
		// The client's response to Ask.
		s.set(func() {
			if waiter := r.session.asks[r.ID]; waiter != nil {
				delete(r.session.asks, r.ID)
				waiter <- r.message
			}
		})
		return nil
	}
	if reply := s.intercept(r); reply != nil {
		return reply
	}
	return r.Default()
}

// Default does what the server would do without hooks, and returns its reply.
// A hook can use it to answer with a list that it has since changed.
func (r *Request) Default() *Reply {
	s := r.server
	if r.ID == "" {
		if r.Method == "notifications/cancelled" {
			s.cancelRequest(r.session, r.Get("requestId").Raw)
		}
		return nil
	}
	if r.Modern || s.opts.Era == Modern {
		if version := r.Get(metaPrefix + "protocolVersion").Str; version != ModernVersion {
			return &Reply{Status: http.StatusBadRequest, Error: unsupported(cmp.Or(version, r.Get("protocolVersion").Str))}
		}
	}
	if reply := s.commonMethod(r); reply != nil {
		return reply
	}
	if r.Modern {
		return s.modernMethod(r)
	}
	return s.legacyMethod(r)
}

func unsupported(version string) string {
	return fmt.Sprintf(`{"code":%d,"message":"unsupported protocol version","data":{"supported":[%q],"requested":%s}}`,
		codeUnsupportedVersion, ModernVersion, quote(version))
}

func (s *Server) commonMethod(r *Request) *Reply {
	switch r.Method {
	case "tools/call":
		return s.call(r)
	case "prompts/get":
		name := r.Get("name").Str
		if !read(s, func() bool { return slices.Contains(s.lists[PromptList].names, name) }) {
			return Fail(codeInvalidParams, "unknown prompt "+name)
		}
		return r.complete(`"messages":[{"role":"user","content":{"type":"text","text":` + quote(r.arguments()) + `}}]`)
	case "resources/read":
		uri := r.Get("uri").Str
		members := `"contents":[{"uri":` + quote(uri) + `,"text":` + quote(s.opts.Name+":"+uri) + `}]`
		if r.Modern {
			members += cacheable(0)
		}
		return r.complete(members)
	case "completion/complete":
		value := r.Get("argument.value").Str
		return r.complete(`"completion":{"values":[` + quote(value+"1") + `,` + quote(value+"2") + `]}`)
	}
	for list, l := range listMethods {
		if l.method == r.Method {
			return s.page(r, List(list))
		}
	}
	return nil
}

func (s *Server) modernMethod(r *Request) *Reply {
	switch r.Method {
	case "server/discover":
		versions := quote(ModernVersion)
		if s.opts.Era == Both {
			versions += "," + quote(LegacyVersion)
		}
		return r.complete(`"supportedVersions":[` + versions + `],"_meta":{"io.modelcontextprotocol/serverInfo":` +
			s.info() + `},` + s.greet(r) + cacheable(0))
	case "subscriptions/listen":
		return s.listen(r)
	default:
		return Fail(codeMethodNotFound, "method not found").withStatus(http.StatusNotFound)
	}
}

func (s *Server) legacyMethod(r *Request) *Reply {
	switch r.Method {
	case "initialize":
		version := cmp.Or(s.opts.Version, min(r.Get("protocolVersion").Str, LegacyVersion))
		reply := r.complete(`"protocolVersion":` + quote(version) + `,"serverInfo":` + s.info() + `,` + s.greet(r))
		if pipe := r.session.pipe; pipe != nil {
			s.openStream(&stream{request: pipe})
		}
		return reply
	case "resources/subscribe", "resources/unsubscribe":
		s.subscribe(r.session, r.Get("uri").Str, r.Method == "resources/subscribe")
		return Result("{}")
	case "ping", "logging/setLevel":
		return Result("{}")
	default:
		return Fail(codeMethodNotFound, "method not found")
	}
}

func (s *Server) info() string { return `{"name":` + quote(s.opts.Name) + `,"version":"1.0.0"}` }

// greet counts a handshake, and returns the members that both eras' handshakes share.
func (s *Server) greet(r *Request) string {
	s.count(r.auth, func(c *Counts) { c.Connections++ })
	members := `"capabilities":` + cmp.Or(s.opts.Capabilities, allCapabilities)
	if text := read(s, func() string { return s.instructions }); text != "" {
		members += `,"instructions":` + quote(text)
	}
	return members
}
