package mcptest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// List names one of a server's four lists.
type List int

// The lists.
const (
	ToolList List = iota
	PromptList
	ResourceList
	TemplateList
)

var listMethods = [...]struct{ method, member, topic string }{
	ToolList:     {"tools/list", "tools", "tools"},
	PromptList:   {"prompts/list", "prompts", "prompts"},
	ResourceList: {"resources/list", "resources", "resources"},
	TemplateList: {"resources/templates/list", "resourceTemplates", "resources"},
}

// definitions is one list. It is replaced whole and never changed.
type definitions struct{ raw, names []string }

func define(raw []string) definitions {
	d := definitions{raw: slices.Clone(raw), names: make([]string, len(raw))}
	for i, definition := range raw {
		d.names[i] = gjson.Get(definition, "name").Str
	}
	return d
}

func quote(s string) string { return string(rawjson.AppendString(nil, s)) }

// Tool returns the definition of a tool that takes any object.
func Tool(name string) string {
	return `{"name":` + quote(name) + `,"description":` + quote("The "+name+" tool.") + `,"inputSchema":{"type":"object"}}`
}

// Tools returns a [Tool] for each name.
func Tools(names ...string) []string {
	tools := make([]string, len(names))
	for i, name := range names {
		tools[i] = Tool(name)
	}
	return tools
}

// Builtins returns the definition of every tool in the package's documentation.
func Builtins() []string {
	return Tools("echo", "block", "sleep", "progress", "log", "big", "error", "fail", "cut", "elicit", "sample", "roots", "counter")
}

// Prompt returns the definition of a prompt. Getting it returns its arguments as text.
func Prompt(name string) string { return `{"name":` + quote(name) + `}` }

// Resource returns the definition of a resource. Reading any URI returns the
// text "NAME:URI", with the server's name.
func Resource(uri string) string { return `{"uri":` + quote(uri) + `,"name":` + quote(uri) + `}` }

// Template returns the definition of a resource template.
func Template(uriTemplate string) string {
	return `{"uriTemplate":` + quote(uriTemplate) + `,"name":` + quote(uriTemplate) + `}`
}

// SetTools replaces the tools, and notifies.
func (s *Server) SetTools(definitions ...string) { s.setList(ToolList, definitions) }

// SetPrompts replaces the prompts, and notifies.
func (s *Server) SetPrompts(definitions ...string) { s.setList(PromptList, definitions) }

// SetResources replaces the resources, and notifies.
func (s *Server) SetResources(definitions ...string) { s.setList(ResourceList, definitions) }

// SetTemplates replaces the resource templates, and notifies.
func (s *Server) SetTemplates(definitions ...string) { s.setList(TemplateList, definitions) }

func (s *Server) setList(list List, raw []string) {
	d := define(raw)
	var quiet bool
	s.set(func() { s.lists[list], quiet = d, s.quiet })
	if !quiet {
		s.Notify(list)
	}
}

// SetToolsFor gives callers with this Authorization header tools of their own,
// and notifies only them.
func (s *Server) SetToolsFor(authorization string, tools ...string) {
	d := define(tools)
	var quiet bool
	s.set(func() { put(&s.toolsFor, authorization, d); quiet = s.quiet })
	if !quiet {
		s.broadcast("notifications/tools/list_changed", "{}", func(st *stream) bool {
			return st.request.auth == authorization && st.wants("tools")
		})
	}
}

// SetQuiet stops, or resumes, the notifications that the Set methods send.
func (s *Server) SetQuiet(quiet bool) { s.set(func() { s.quiet = quiet }) }

// SetInstructions sets what later handshakes return as instructions.
func (s *Server) SetInstructions(text string) { s.set(func() { s.instructions = text }) }

// SetListMeta sets the _meta object of every page of every list. It does not notify.
func (s *Server) SetListMeta(object string) { s.set(func() { s.listMeta = object }) }

// SetTTL sets the ttlMs of lists. Legacy replies leave it out while it is zero.
func (s *Server) SetTTL(ms int) { s.set(func() { s.ttlMs = ms }) }

// SetPageSize splits lists into pages of n definitions; zero is one page.
func (s *Server) SetPageSize(n int) { s.set(func() { s.pageSize = n }) }

func (s *Server) definitionsLocked(list List, auth string) definitions {
	if d, ok := s.toolsFor[auth]; ok && list == ToolList {
		return d
	}
	return s.lists[list]
}

func (s *Server) page(r *Request, list List) *Reply {
	s.mu.Lock()
	all, size, meta, ttl := s.definitionsLocked(list, r.auth).raw, s.pageSize, s.listMeta, s.ttlMs
	s.mu.Unlock()

	start, end := 0, len(all)
	if cursor := r.Get("cursor").Str; cursor != "" {
		n, err := strconv.Atoi(cursor)
		if err != nil || n < 0 || n > len(all) {
			return Fail(codeInvalidParams, "invalid cursor")
		}
		start = n
	}
	var rest string
	if size > 0 && start+size < end {
		end = start + size
		rest = `,"nextCursor":"` + strconv.Itoa(end) + `"`
	}
	if meta != "" {
		rest += `,"_meta":` + meta
	}
	if r.Modern || ttl != 0 {
		rest += cacheable(ttl)
	}
	return r.complete(`"` + listMethods[list].member + `":[` + strings.Join(all[start:end], ",") + `]` + rest)
}

func cacheable(ttlMs int) string {
	return `,"ttlMs":` + strconv.Itoa(ttlMs) + `,"cacheScope":"private"`
}

// put stores into a map made on first use, which keeps an idle server small.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
