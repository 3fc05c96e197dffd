package setup

import (
	"errors"
	"fmt"
	"maps"
	"net/textproto"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// translation puts one entry's values in toolberth's dialect. What the client fills in
// becomes a placeholder of toolberth's, and all other text is kept from becoming one.
type translation struct {
	client *client
	// configDir is the folder of the client's file, and project that of the entry, if it has one.
	configDir, project string
	// variables are those that the entry refers to.
	variables []string
	// usesWorkspace says that it refers to whichever project is open.
	usesWorkspace bool
	err           error
}

var variableReference = lazyregexp.New(`^([A-Za-z_]\w*)(:-[^${}]*)?$`)

func (t *translation) endpoint(ep endpoint) endpoint {
	out := endpoint{Type: ep.Type, Command: t.text(ep.Command, false), URL: t.text(ep.URL, false), Cwd: t.text(ep.Cwd, false), EnvFile: t.text(ep.EnvFile, false)}
	inScript := config.TakesScript(ep.words())
	for _, arg := range ep.Args {
		out.Args = append(out.Args, t.text(arg, inScript))
	}
	out.Env, out.Headers = map[string]string{}, map[string]string{}
	for name, value := range ep.Env {
		out.Env[name] = t.text(value, false)
	}
	for name, value := range ep.Headers {
		out.Headers[textproto.CanonicalMIMEHeaderKey(name)] = t.text(value, false)
	}
	return out
}

// addCodexHeaders adds the headers that Codex takes from variables.
func (t *translation) addCodexHeaders(ep endpoint, r *rawEntry) {
	byHeader := r.table("env_http_headers", r.take("env_http_headers"))
	for _, header := range slices.Sorted(maps.Keys(byHeader)) {
		ep.Headers[textproto.CanonicalMIMEHeaderKey(header)] = t.variable(byHeader[header])
	}
	if name := r.takeText("bearer_token_env_var"); name != "" {
		ep.Headers["Authorization"] = "Bearer " + t.variable(name)
	}
}

func (t *translation) text(text string, inScript bool) string {
	var parts []string
	end := 0
	if t.client.placeholders != nil {
		for _, span := range t.client.placeholders.FindAllStringIndex(text, -1) {
			parts, end = append(parts, text[end:span[0]], t.placeholder(text[span[0]:span[1]])), span[1]
		}
	}
	value, ok := config.Template(append(parts, text[end:]), inScript)
	if !ok {
		t.err = errors.New("it has text that toolberth would take for a placeholder")
	}
	return value
}

func (t *translation) placeholder(text string) string {
	inner := strings.TrimPrefix(text, "$")
	if strings.HasPrefix(inner, "{") {
		inner = inner[1 : len(inner)-1]
	} else if _, set := os.LookupEnv(inner); !set && inner != strings.ToUpper(inner) {
		t.err = errors.New("it has a $ that may start a variable or be part of a value")
		return ""
	}
	switch scheme, rest, _ := strings.Cut(inner, ":"); {
	case scheme == "env":
		return t.variable(rest)
	case scheme == "file" && rest != "":
		if !filepath.IsAbs(rest) && !strings.HasPrefix(rest, "~") {
			rest = filepath.Join(t.configDir, rest)
		}
		return "${file:" + rest + "}"
	case scheme == "input":
		t.err = fmt.Errorf("%s asks you for one of its values", t.client.name)
		return text
	case inner == "workspaceFolder" || inner == "workspaceRoot" || inner == "CLAUDE_PROJECT_DIR" || inner == "CLAUDE_PROJECT_DIR:-.":
		if t.project != "" {
			return t.literal(t.project)
		}
		t.usesWorkspace = true
		return "${workspaceFolder}"
	case inner == "workspaceFolderBasename":
		t.usesWorkspace = true
		return "${workspaceFolderBasename}"
	case inner == "userHome" || inner == "pathSeparator" || inner == "/":
		return "${" + inner + "}"
	case strings.HasPrefix(inner, "cmd:"):
		t.err = fmt.Errorf("it has a command, which was not run: %s does not run it, but toolberth would", t.client.name)
		return ""
	case t.client.editor:
		return t.variable("") // an editor has no bare variables
	}
	return t.variable(inner)
}

// literal returns a value that toolberth reads as this very text.
func (t *translation) literal(text string) string {
	value, _ := config.Template([]string{text}, false) // a failure shows when the server is listed
	return value
}

// variable takes "NAME" or "NAME:-default".
func (t *translation) variable(reference string) string {
	m := variableReference.FindStringSubmatch(reference)
	if m == nil {
		t.err = fmt.Errorf("it has a placeholder that only %s can fill in", t.client.name)
		return ""
	}
	if !slices.Contains(t.variables, m[1]) {
		t.variables = append(t.variables, m[1])
		slices.Sort(t.variables)
	}
	return "${" + reference + "}"
}
