package integration_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
)

// keepsWorking checks that every line of a released list is still among have, and
// that nothing has become public without being added to it.
func keepsWorking(t *testing.T, name string, have []string) {
	t.Helper()
	path := filepath.Join("testdata", "released", name)
	data, err := os.ReadFile(path)
	if err != nil && !*release {
		t.Fatal(err)
	}
	released := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range released {
		if !slices.Contains(have, line) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	}
	for _, line := range have {
		if !slices.Contains(released, line) && !*release {
			t.Errorf("new, and to be kept for ever once it is added to %s with -args -release: %s", path, line)
		}
	}
	if *release {
		all := slices.Compact(slices.Sorted(slices.Values(append(released, have...))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheReleasedGoAPIKeepsWorking(t *testing.T) {
	t.Parallel()
	const module = "github.com/toolberth/toolberth/"
	public := []string{module + "events", module + "pool", module + "client", module + "client/sdk", module + "workers"}
	out, err := exec.Command("go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var api []string
	for _, path := range public {
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				api = append(api, features(pkg.Name()+"."+name, object)...)
			}
		}
	}
	keepsWorking(t, "api.txt", api)
}

// features returns a line for each thing about an exported name that a program
// can depend on.
func features(name string, object types.Object) []string {
	named, isNamed := object.Type().(*types.Named)
	if constant, ok := object.(*types.Const); ok && name != "events.Format" { // which rises by design
		return []string{fmt.Sprintf("%s const %s = %s", name, typeText(object.Type()), constant.Val().ExactString())}
	} else if _, isType := object.(*types.TypeName); !isType || !isNamed {
		return []string{name + " " + typeText(object.Type())}
	}
	lines := []string{name + " type " + typeText(named.Underlying())}
	if structure, ok := named.Underlying().(*types.Struct); ok {
		lines[0] = name + " type struct"
		for field := range structure.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("%s.%s field %s", name, field.Name(), typeText(field.Type())))
			}
		}
	}
	for method := range named.Methods() {
		if method.Exported() {
			lines = append(lines, fmt.Sprintf("%s.%s (%s) %s", name, method.Name(), typeText(method.Signature().Recv().Type()), typeText(method.Type())))
		}
	}
	return lines
}

var parameterName = regexp.MustCompile(`(\(|, )[a-z_]\w* `)

// typeText leaves out the names of parameters, which may change.
func typeText(t types.Type) string {
	return parameterName.ReplaceAllString(types.TypeString(t, (*types.Package).Name), "$1")
}

func TestTheReleasedCommandsAndFlagsKeepWorking(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	subcommand := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	flagName := regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+)(?:.*\(\$([A-Z_]+)\))?`)
	var have []string
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		command := strings.TrimSpace("toolberth " + queue[0])
		help, _, _ := strings.Cut(box.Must(append(strings.Fields(queue[0]), "--help")...), "Global Flags:")
		_, help, _ = strings.Cut(help, "Usage:")
		have = append(have, command)
		for _, match := range flagName.FindAllStringSubmatch(help, -1) {
			for _, spelling := range match[1:] {
				if spelling != "" && match[2] != "--help" {
					have = append(have, command+": "+spelling)
				}
			}
		}
		for _, match := range subcommand.FindAllStringSubmatch(help, -1) {
			if match[1] != "toolberth" && match[1] != "help" && queue[0] != "completion" {
				queue = append(queue, strings.TrimSpace(queue[0]+" "+match[1]))
			}
		}
	}
	keepsWorking(t, "commands.txt", have)
}

// The config package's tests hold its reader to this schema.
func TestTheReleasedConfigKeysKeepWorking(t *testing.T) {
	t.Parallel()
	var have []string
	var collect func(prefix string, schema gjson.Result)
	collect = func(prefix string, schema gjson.Result) {
		for _, value := range schema.Get("enum").Array() {
			have = append(have, strings.TrimSuffix(prefix, ".")+" = "+value.String())
		}
		for key, property := range schema.Get("properties").Map() {
			have = append(have, prefix+key)
			collect(prefix+key+".", property)
		}
	}
	collect("", gjson.Get(projectFile(t, "docs/config.schema.json"), "$defs.server"))
	keepsWorking(t, "config.txt", have)
}
