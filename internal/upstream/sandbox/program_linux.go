package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// prefixParts are what a program in PREFIX/bin needs of PREFIX, which may be the user's home.
	prefixParts = `bin lib lib64 libexec pyvenv.cfg ssl/openssl.cnf ssl/cacert.pem ssl/cert.pem`
	// interpreters run the script that is their first argument. A version may follow the name.
	interpreters = `node bun tsx python ruby perl php sh bash`
	// maxInterpreters is how deep Linux lets one script be the interpreter of another.
	maxInterpreters = 4
	// maxFirstLine is how much of a script Linux reads for the name of its interpreter.
	maxFirstLine = 256
)

// programPaths returns the installations of a child's program and of those on its PATH,
// and its script. Some may not exist.
func programPaths(c Child) (paths []string) {
	search := slices.DeleteFunc(filepath.SplitList(c.Env["PATH"]), func(folder string) bool { return !filepath.IsAbs(folder) })
	for _, folder := range search {
		paths = append(paths, installation(filepath.Clean(folder))...)
	}
	program := c.Program
	for depth := 0; program != "" && depth <= maxInterpreters; depth++ {
		paths = append(paths, withInstallations(program)...)
		program = interpreterOf(program, search)
	}
	if script := scriptOf(c); script != "" {
		paths = slices.Concat(paths, withInstallations(script), nodePackages(filepath.Dir(script)))
	}
	return paths
}

// withInstallations returns a file, and the installation at each link on the way to it.
func withInstallations(file string) []string {
	target, links := follow(file)
	paths := []string{file}
	for _, step := range append(links, file, target) {
		paths = append(paths, installation(filepath.Dir(step))...)
	}
	return paths
}

// installation returns what the programs in a folder need, if it is laid out in a known way.
func installation(folder string) (paths []string) {
	if project, _, found := strings.Cut(folder+"/", "/node_modules/"); found {
		return []string{project + "/node_modules"}
	}
	prefix := filepath.Dir(folder)
	switch filepath.Base(folder) {
	case "bin":
		for part := range strings.FieldsSeq(prefixParts) {
			paths = append(paths, filepath.Join(prefix, part))
		}
	case "shims": // of pyenv, rbenv and their like
		for part := range strings.FieldsSeq("shims bin libexec plugins version versions installs pyenv.d rbenv.d") {
			paths = append(paths, filepath.Join(prefix, part))
		}
	}
	return paths
}

// interpreterOf returns the program that a script's first line names, or "".
func interpreterOf(script string, search []string) string {
	file, err := os.OpenFile(script, os.O_RDONLY|unix.O_NONBLOCK, 0) // it may be a named pipe
	if err != nil {
		return ""
	}
	defer file.Close()
	head := make([]byte, maxFirstLine)
	n, _ := file.ReadAt(head, 0) // the start reports a file that cannot be read
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !isScript || len(words) == 0 {
		return ""
	}
	candidates := words[:1]
	if filepath.Base(words[0]) == "env" {
		candidates = nil
		for _, folder := range search {
			candidates = append(candidates, filepath.Join(folder, firstOperand(words[1:])))
		}
	}
	for _, path := range candidates {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

// scriptOf returns the file that an interpreter is told to run, or "".
func scriptOf(c Child) string {
	name := strings.TrimRight(filepath.Base(c.Program), "0123456789.")
	script := firstOperand(c.Args)
	if !filepath.IsAbs(script) {
		script = filepath.Join(c.Dir, script)
	}
	info, err := os.Stat(script)
	if err != nil || !info.Mode().IsRegular() || !slices.Contains(strings.Fields(interpreters), name) {
		return ""
	}
	return script
}

func firstOperand(args []string) string {
	for _, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			return arg
		}
	}
	return ""
}

// nodePackages returns where Node looks for packages from a folder.
func nodePackages(folder string) (paths []string) {
	for {
		paths = append(paths, filepath.Join(folder, "node_modules"), filepath.Join(folder, "package.json"))
		if filepath.Dir(folder) == folder {
			return paths
		}
		folder = filepath.Dir(folder)
	}
}
