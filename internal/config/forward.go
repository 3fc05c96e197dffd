package config

import (
	"net/textproto"

	"github.com/toolberth/toolberth/internal/forward"
)

func (e *entry) readForwardHeaders(names field) {
	var listed []string
	for _, f := range e.items(names) {
		name := textproto.CanonicalMIMEHeaderKey(e.word(e.retyped(f)))
		if err := forward.CheckName(name); err != nil {
			if plainName.MatchString(name) {
				f.path += " (" + name + ")"
			}
			e.fail(f, "%v", err)
			continue
		}
		if _, own := e.spec.Endpoint.Headers[name]; own {
			e.note(f, "is never forwarded, since the entry sets that header itself")
		}
		listed = append(listed, name)
	}
	if e.spec.ForwardHeaders = sortedSet(listed); len(e.spec.ForwardHeaders) > forward.MaxNames {
		e.fail(names, "has more than %d names", forward.MaxNames)
	}
}
