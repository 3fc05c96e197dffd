// Package command runs a command whose output a config file asks for.
package command

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/upstream/child"
)

// Command is one whose output an entry needs.
type Command struct {
	Line, Dir string
	// Env has the variables that the entry adds, as NAME=value with a NUL after each.
	Env string
	// Headers says that it must print headers as JSON.
	Headers bool
}

// Output is what came of a [Command].
type Output struct {
	// Text is a secret.
	Text string
	// Failure says why there is no text. It quotes no secret.
	Failure string
}

const (
	maxOutputBytes = 64 << 10
	// outputGrace is how long the end of the output is awaited, which a daemon may hold open.
	outputGrace = time.Second
)

// knownCauses are all that is repeated of a command's standard error, where a secret may be too.
var knownCauses = lazyregexp.New(`(?i)connection refused|no such host|timed out|permission denied|access denied|unauthorized|forbidden|` +
	`is sealed|is locked|not (currently )?(signed|logged) in|expired|no value found|not found|no such file|not in the password store|` +
	`decryption failed|certificate|syntax error|bad substitution`)

// Run runs the command in a shell, with no input, and ends all that it started.
func (c Command) Run(ctx context.Context, limit time.Duration) Output {
	shell, flag := "/bin/sh", "-c"
	if runtime.GOOS == "windows" {
		shell, flag = "cmd", "/C"
	}
	var stderr firstBytes
	p, err := child.Start(child.Command{
		Name: shell, Args: []string{flag, c.Line}, Dir: c.Dir, Stderr: &stderr,
		Inherited: environ.Shared(os.Environ()), Env: environ.Parse(strings.Split(c.Env, "\x00")),
	})
	if err != nil {
		return Output{Failure: "could not be started: " + err.Error()}
	}
	_ = p.Stdin.Close()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	read := make(chan []byte)
	go func() {
		data, _ := io.ReadAll(io.LimitReader(p.Stdout, maxOutputBytes+1)) // any error is the end of the output
		if len(data) > maxOutputBytes {
			cancel()
		}
		read <- data
	}()
	late := false
	select {
	case <-p.Exited():
	case <-ctx.Done():
		late = true
	}
	status := p.Stop()
	closing := time.AfterFunc(outputGrace, func() { _ = p.Stdout.Close() })
	data := <-read
	closing.Stop()
	_ = p.Stdout.Close()

	switch {
	case len(data) > maxOutputBytes:
		return Output{Failure: fmt.Sprintf("printed more than %d bytes", maxOutputBytes)}
	case late:
		return Output{Failure: fmt.Sprintf("did not end within %v", limit)}
	case status != "exit status 0":
		cause := cmp.Or(strings.ToLower(strings.Join(knownCauses.FindAllString(string(stderr), 1), "")), "run it by hand to see why")
		return Output{Failure: "failed (" + status + "): " + cause}
	}
	return c.outputOf(data)
}

func (c Command) outputOf(data []byte) Output {
	data, err := tree.Decode(data)
	text := strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n"))
	switch {
	case err != nil || !utf8.ValidString(text):
		return Output{Failure: "printed something that is not text"}
	case text == "":
		return Output{Failure: "printed nothing"}
	case c.Headers && ParseHeaders(text) == nil:
		return Output{Failure: `did not print a JSON object of strings, such as {"Authorization": "Bearer ..."}`}
	}
	return Output{Text: text}
}

// ParseHeaders returns nil unless text is a JSON object of strings.
func ParseHeaders(text string) (headers map[string]string) {
	if json.Unmarshal([]byte(text), &headers) != nil {
		return nil
	}
	return headers
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxOutputBytes-len(*b))]...)
	return len(p), nil
}
