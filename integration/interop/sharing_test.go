//go:build interop

package interop_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/integration/harness"
)

// bearing is an HTTP transport that sends a token.
type bearing string

func (token bearing) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// Each answer of sequential-thinking tells how many thoughts its process has had,
// and names all their branches.
func TestCallersOfSequentialThinkingKeepTheirThoughtsApart(t *testing.T) {
	box, entry := harness.New(t), npmServer(t, "mcp-server-sequential-thinking")
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"own": entry.With("sharing", "caller"), "shared": entry}))
	box.AwaitReady("own", "shared")

	const thoughts = 5
	think := func(session *mcp.ClientSession, server, caller string, n int) (count float64, branches []string) {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: server + "__sequentialthinking", Arguments: map[string]any{
			"thought": "private", "thoughtNumber": n, "totalThoughts": thoughts, "nextThoughtNeeded": true, "branchFromThought": 1, "branchId": caller,
		}})
		if err != nil || result.IsError {
			t.Errorf("%s on %s: %+v, %v", caller, server, result, err)
			return 0, nil
		}
		state, _ := result.StructuredContent.(map[string]any)
		count, _ = state["thoughtHistoryLength"].(float64)
		listed, _ := state["branches"].([]any)
		for _, branch := range listed {
			branches = append(branches, fmt.Sprint(branch))
		}
		return count, branches
	}

	var callers sync.WaitGroup
	var seen []string
	for _, caller := range []string{"alice", "bob"} {
		transport := &mcp.StreamableClientTransport{Endpoint: serve.URL + "/mcp", HTTPClient: &http.Client{Transport: bearing(box.NewToken(caller))}}
		session, err := mcp.NewClient(&mcp.Implementation{Name: caller, Version: "1"}, nil).Connect(t.Context(), transport, nil)
		if err != nil {
			t.Error(err)
			break
		}
		defer session.Close()
		_, seen = think(session, "shared", caller, 1)
		callers.Go(func() {
			for n := 1; n <= thoughts; n++ {
				if count, branches := think(session, "own", caller, n); int(count) != n || !slices.Equal(branches, []string{caller}) {
					t.Errorf("at its thought %d, %s sees %v thoughts and the branches %v", n, caller, count, branches)
				}
			}
		})
	}
	callers.Wait()
	if !slices.Equal(seen, []string{"alice", "bob"}) {
		t.Errorf("without sharing: caller, bob sees the branches %v; if not alice's too, this test shows nothing", seen)
	}
}
