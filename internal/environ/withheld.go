package environ

import (
	"path"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// families has the variables that a kind of server reads, by how a word of its name or
// command line starts. Those named after that word, such as GITHUB_TOKEN, need no line.
var families = map[string][]string{
	"kube": {"KUBECONFIG"}, "k8s": {"KUBECONFIG"}, "helm": {"KUBECONFIG"}, "aws": {"AWS_*"},
	"gcp": {"GOOGLE_*", "CLOUDSDK_*"}, "gcloud": {"GOOGLE_*", "CLOUDSDK_*"}, "bigquery": {"GOOGLE_*"},
	"github": {"GH_TOKEN", "GH_HOST"}, "postgres": {"PG*", "DATABASE_URL"}, "ssh": {"SSH_AUTH_SOCK"}, "podman": {"CONTAINER_HOST"},
}

var (
	// commonWords are in too many command lines to say what a server is for.
	commonWords = strings.Fields("mcp server node npm python java run test claude ssh")
	word        = lazyregexp.New(`[a-z0-9]{3,}`)
	containers  = lazyregexp.New(`(?i)(^|[/\\\s])(docker|podman|nerdctl)(\.exe)?\s`)
	// bareEnvFlag has a container take a variable's value from the environment.
	bareEnvFlag = lazyregexp.New(`\s(?:-[a-z]*e\s+|-e|--env[=\s]\s*)([A-Z_][A-Z0-9_]*|[a-z]\w*_\w+)(=?)`)
	shellName   = lazyregexp.New(`\$\{?([A-Z][A-Z0-9_]+)`)
	printedName = lazyregexp.New(`\b[A-Z][A-Z0-9_]{3,63}\b`)
	complaint   = lazyregexp.New(`(?i)environment|env var|variable|not set`)
)

// Withheld returns the sorted names of the variables that a server looks as if it needs,
// and that its entry does not pass on from parent. stderr is its output, if there is any.
func Withheld(server string, e events.Endpoint, parent map[string]string, stderr string) []string {
	if e.Command == "" {
		return nil
	}
	line := e.Command + " " + strings.Join(e.Args, " ")
	// What is asked for outright is named even if parent lacks it: a client may have it.
	var names []string
	if containers.MatchString(line) {
		for _, m := range bareEnvFlag.FindAllStringSubmatch(line, -1) {
			if m[2] == "" {
				names = append(names, m[1])
			}
		}
	}
	likely := likelyFor(server, e)
	for _, m := range shellName.FindAllStringSubmatch(line, -1) {
		likely = append(likely, m[1])
	}
	for printed := range strings.Lines(stderr) {
		for _, name := range printedName.FindAllString(printed, -1) {
			if strings.Contains(name, "_") && complaint.MatchString(printed) {
				names = append(names, name)
			} else if _, ok := parent[name]; ok {
				likely = append(likely, name)
			}
		}
	}
	for name := range parent {
		if glob.Match(likely, name) && !glob.Match(noise, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, set := e.Env[name]
		return set || IsOwn(name) || passes(e.InheritEnv, name)
	})
}

// likelyFor returns globs of the variables that a server of that name and command line is likely to read.
func likelyFor(server string, e events.Endpoint) (globs []string) {
	names := []string{server}
	for _, arg := range append([]string{e.Command}, e.Args...) {
		if strings.HasPrefix(arg, "/") || strings.Contains(arg, `\`) { // a path's folders say nothing
			arg = path.Base(strings.ReplaceAll(arg, `\`, "/"))
		}
		if !strings.HasPrefix(arg, "-") && !strings.ContainsAny(arg, "= ") {
			names = append(names, arg)
		}
	}
	for _, w := range word.FindAllString(strings.ToLower(strings.Join(names, " ")), -1) {
		if !slices.Contains(commonWords, w) {
			globs = append(globs, strings.ToUpper(w)+"_*")
		}
		for start, family := range families {
			if strings.HasPrefix(w, start) {
				globs = append(globs, family...)
			}
		}
	}
	return globs
}

// Advice words what [Withheld] found, or returns "" for nothing.
func Advice(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "may need " + strings.Join(names, ", ") + ", which inheritEnv does not pass on"
}
