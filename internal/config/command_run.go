package config

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/upstream/child"
)

const (
	commandTimeout = 15 * time.Second
	maxOutputBytes = 64 << 10
	// outputGrace is how long the end of the output is awaited, which a daemon may hold open.
	outputGrace = time.Second
)

// knownCauses are all that is repeated of a command's standard error, where a secret may be too.
var knownCauses = lazyregexp.New(`(?i)connection refused|no such host|timed out|permission denied|access denied|unauthorized|forbidden|` +
	`is sealed|is locked|not (currently )?(signed|logged) in|expired|no value found|not found|no such file|not in the password store|` +
	`decryption failed|certificate|syntax error|bad substitution`)

// run runs the command in a shell, with no input, and ends all that it started.
func (c Command) run(ctx context.Context, limit time.Duration) Output {
	shell, flag := "/bin/sh", "-c"
	if runtime.GOOS == "windows" {
		shell, flag = "cmd", "/C"
	}
	var stderr firstBytes
	p, err := child.Start(child.Command{
		Name: shell, Args: []string{flag, c.line}, Dir: c.dir, Stderr: &stderr,
		Inherited: environ.Shared(os.Environ()), Env: environ.Parse(strings.Split(c.env, "\x00")),
	})
	if err != nil {
		return Output{failure: "could not be started: " + err.Error()}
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
		return Output{failure: fmt.Sprintf("printed more than %d bytes", maxOutputBytes)}
	case late:
		return Output{failure: fmt.Sprintf("did not end within %v", limit)}
	case status != "exit status 0":
		cause := cmp.Or(strings.ToLower(strings.Join(knownCauses.FindAllString(string(stderr), 1), "")), "run it by hand to see why")
		return Output{failure: "failed (" + status + "): " + cause}
	}
	return c.outputOf(data)
}

func (c Command) outputOf(data []byte) Output {
	data, err := decodeText(data)
	text := strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n"))
	switch {
	case err != nil || !utf8.ValidString(text):
		return Output{failure: "printed something that is not text"}
	case text == "":
		return Output{failure: "printed nothing"}
	case c.headers && parseHeaders(text) == nil:
		return Output{failure: `did not print a JSON object of strings, such as {"Authorization": "Bearer ..."}`}
	}
	return Output{text: text}
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxOutputBytes-len(*b))]...)
	return len(p), nil
}
