package expand

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// ReadFile returns the text of a file that the entry names.
func (x *Expander) ReadFile(f field.Field, path string) (string, bool) {
	if x.Literal {
		x.r.Fail(f, "names a file, and none is read for this entry")
		return "", false
	}
	if strings.Contains(path, commandShown) {
		return "", false // its command has a fault of its own
	}
	path = disk.Resolve(x.Base, x.WithHome(f, path))
	x.DependOn(path)
	data, err := disk.ReadRegular(path)
	if err == nil {
		data, err = tree.Decode(data)
	}
	if err != nil {
		cause := field.Wrong
		if errors.Is(err, fs.ErrNotExist) && strings.Contains(f.Text, "${") {
			cause = field.Lacking // for a client, the path may be another
		}
		// The path is left out: it may be a secret put where a path belongs.
		x.r.FailAs(cause, f, "names a file that cannot be read: %v", err)
		return "", false
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), true
}

var (
	envLine = lazyregexp.New(`^[ \t]*(?:(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=` +
		`(?:[ \t]*"((?s:\\.|[^"\\])*)"[ \t]*(?:#.*)?|[ \t]*'([^']*)'[ \t]*(?:#.*)?|(.*))|#.*)?(?:\n|$)`)
	envComment = lazyregexp.New(`[ \t]#.*`)
	envEscapes = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`)
)

// ReadEnvFile reads NAME=value lines. The usual libraries expand a bare $NAME,
// which silently changes a password, and quote the file in their errors.
func (x *Expander) ReadEnvFile(f field.Field, text string) {
	x.Commands.inEnvFile = true
	defer func() { x.Commands.inEnvFile = false }()
	for line := 1; text != ""; {
		at := field.At(f.Node, fmt.Sprintf("%s (its line %d)", f.Path, line))
		m := envLine.FindStringSubmatch(text)
		if m == nil {
			x.r.Fail(at, "is not of the form NAME=value")
			return
		}
		text, line = text[len(m[0]):], line+strings.Count(m[0], "\n")
		name, double, single, bare := m[1], m[2], m[3], strings.TrimSpace(envComment.ReplaceAllString(m[4], ""))
		if strings.HasPrefix(bare, `"`) || strings.HasPrefix(bare, "'") {
			x.r.Fail(at, "has a quote that is not closed, or text after it")
			return
		}
		if name != "" {
			x.Variables.Own[name] = x.Secrets.AddVariable(name, single+x.replace(at, envEscapes.Replace(double)+bare, braced))
		}
	}
}
