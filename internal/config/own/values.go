package own

import (
	"math"
	"net/textproto"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/forward"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

func readInteractive(r *field.Reader, ep *events.Endpoint, f field.Field) {
	on, isFlag := tree.Truth(f.Node)
	ep.NoSampling = f.Is(tree.Scalar) && tree.Fold(f.Text) == "elicitation"
	ep.Interactive = on || ep.NoSampling
	if f.Set() && !isFlag && !ep.NoSampling {
		r.Fail(f, `must be true or false, or "elicitation"`)
	}
}

// table reads names and values that every watcher can see, so it expands nothing.
func table(r *field.Reader, f field.Field) map[string]string {
	var table map[string]string
	for _, m := range r.Members(f, tree.Exact) {
		if table == nil {
			table = map[string]string{}
		}
		table[m.Key] = r.Word(f.Child(m))
		if f.Path != "describeTools" && strings.Contains(table[m.Key], "${") {
			r.Fail(f.Child(m), "cannot use a variable")
			delete(table, m.Key)
		}
	}
	return table
}

func renames(r *field.Reader, f field.Field) map[string]string {
	renames := table(r, f)
	taken := map[string]bool{}
	for _, name := range renames {
		if name == "" {
			r.Fail(f, "gives a tool an empty name")
		} else if taken[name] {
			r.Fail(f, "gives two tools the name %s", tree.QuoteKey(name))
		}
		taken[name] = true
	}
	return renames
}

var uriScheme = lazyregexp.New(`^[A-Za-z][A-Za-z0-9+.-]+:/`)

func rootURI(r *field.Reader, x *expand.Expander, f field.Field) string {
	text := x.Text(f)
	if text == "" {
		r.Fail(f, "is empty")
	}
	if uriScheme.MatchString(text) {
		return text
	}
	return disk.URI(disk.Resolve(x.Workspace(), x.WithHome(f, text)))
}

// replicas reads a count or "all".
func replicas(r *field.Reader, f field.Field) events.ReplicaCount {
	word := r.Word(f)
	if !f.Is(tree.Scalar) {
		return 0
	}
	if tree.Fold(word) == "all" {
		return events.AllWorkers
	}
	n, ok := field.Number(word)
	if !ok || n < 1 || n > float64(events.MaxReplicas) || n != math.Trunc(n) {
		r.Fail(f, `must be a whole number from 1 to %d, or "all"`, events.MaxReplicas)
		return 0
	}
	return events.ReplicaCount(n)
}

// spillOver reads a size, or false, by which an entry undoes the defaults.
func spillOver(r *field.Reader, f field.Field) int {
	if on, isFlag := tree.Truth(f.Node); isFlag && !on {
		return 0
	}
	size := r.Size(f)
	if size > 0 && size < events.MinSpillOver {
		r.Fail(f, `must be at least 1kB, to leave room for the note on how to read the rest; "40kB" is usual`)
		return 0
	}
	return size
}

func forwardHeaders(r *field.Reader, sent map[string]string, names field.Field) []string {
	var listed []string
	for _, f := range r.Items(names) {
		name := textproto.CanonicalMIMEHeaderKey(r.Word(r.Retyped(f)))
		if err := forward.CheckName(name); err != nil {
			if conceal.IsPlainName(name) {
				f.Path += " (" + name + ")"
			}
			r.Fail(f, "%v", err)
			continue
		}
		if _, own := sent[name]; own {
			r.Note(f, "is never forwarded, since the entry sets that header itself")
		}
		listed = append(listed, name)
	}
	if listed = field.SortedSet(listed); len(listed) > forward.MaxNames {
		r.Fail(names, "has more than %d names", forward.MaxNames)
	}
	return listed
}
