package node

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/mcpwire/loop"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxHandshakeBytes is how much of a client's first line is searched for a lineage.
const maxHandshakeBytes = 64 << 10

// readLineage waits for the client's first line, and returns this process's lineage and
// the input with that line put back. The lineage is left in the environment, from where
// the worker hands it on.
func readLineage(ctx context.Context, in io.Reader) (loop.Lineage, io.Reader, error) {
	rest := bufio.NewReaderSize(in, maxHandshakeBytes)
	read := make(chan []byte, 1)
	go func() { // a read cannot be interrupted, so this may outlast the call
		line, _ := rest.ReadSlice('\n') // the next read fails likewise
		read <- bytes.Clone(line)
	}()
	select {
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case first := <-read:
		lineage := loop.LineageOf(first)
		if lineage == nil {
			lineage = loop.ParseLineage(os.Getenv(loop.Variable))
		}
		return lineage, io.MultiReader(bytes.NewReader(first), rest), os.Setenv(loop.Variable, lineage.String())
	}
}

// checkLineage reports why a process of that lineage must not run the config files.
func checkLineage(lineage loop.Lineage, paths []string) error {
	if i := slices.IndexFunc(paths, lineage.Has); i >= 0 {
		return fmt.Errorf("an entry of %s starts toolberth on that same file, which would never end", paths[i])
	}
	if len(lineage) > loop.MaxDepth {
		return fmt.Errorf("`toolberth stdio --config` is nested more than %d deep", loop.MaxDepth)
	}
	return nil
}

// refuseLineage is [refuseRequests] with the mark by which a worker knows a loop.
func refuseLineage(ctx context.Context, reason error, in io.Reader, out io.Writer) error {
	return refuseRequests(ctx, reason, rawjson.Object(rawjson.Set(loop.RefusedKey, "true")), in, out)
}

// refuseRequests answers each request with the reason and any data, and returns the reason once
// the input or ctx has ended. Exiting at once would tell the client only that its child died.
func refuseRequests(ctx context.Context, reason error, data string, in io.Reader, out io.Writer) error {
	failure := rawjson.Object(
		rawjson.Set("code", fmt.Sprint(jsonrpc.CodeInvalidRequest)), rawjson.Set("message", rawjson.Quote(reason.Error())),
		rawjson.Set("data", data),
	)
	ended := make(chan struct{})
	go func() { // as in readLineage
		defer close(ended)
		_ = mcpwire.ReadLines(in, func() int { return maxHandshakeBytes }, nil, func(line mcpwire.Frame) bool {
			line.Messages(func(m mcpwire.Message) {
				if m.Method != "" && m.ID != nil {
					_, _ = fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"error":%s}`+"\n", m.ID, failure) // the client may have gone
				}
			})
			return true
		})
	}()
	select {
	case <-ended:
	case <-ctx.Done():
	}
	return reason
}
