//go:build bench

package bench_test

import (
	"fmt"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// UpstreamSpec describes the scripted servers of one process.
type UpstreamSpec struct {
	// They are numbered from First, so that several processes can share a fleet.
	First, Servers int
	// Tools is how many each has. The first is "echo", and the second "big".
	Tools int
	Era   mcptest.Era
}

// upstream is a process of scripted servers.
type upstream struct {
	*role
	UpstreamSpec
	root string
}

func startUpstream(tb testing.TB, spec UpstreamSpec) *upstream {
	tb.Helper()
	u := &upstream{role: startRole(tb, "Upstream"), UpstreamSpec: spec}
	u.call("Start", spec, &u.root)
	return u
}

func serverName(i int) string { return fmt.Sprintf("s%05d", i) }

func (u *upstream) url(i int) string { return u.root + "/" + serverName(i) }

// entries returns the servers as a config file has them.
func (u *upstream) entries() harness.Servers {
	servers := harness.Servers{}
	for i := u.First; i < u.First+u.Servers; i++ {
		servers[serverName(i)] = harness.Entry{"type": "http", "url": u.url(i)}
	}
	return servers
}

// change gives server i's last tool a new description, and notifies.
func (u *upstream) change(i int) { u.call("Change", i, nil) }

// counts returns the sum over all servers.
func (u *upstream) counts() (sum mcptest.Counts) {
	u.call("Counts", 0, &sum)
	return sum
}

// UpstreamService is the far side of an [upstream], which calls one method at a time.
type UpstreamService struct {
	spec    UpstreamSpec
	farm    *mcptest.Farm
	changes int
}

func (s *UpstreamService) Start(spec UpstreamSpec, root *string) (err error) {
	if s.farm, err = mcptest.NewFarm(); err != nil {
		return err
	}
	s.spec, *root = spec, s.farm.URL()
	for i := spec.First; i < spec.First+spec.Servers; i++ {
		s.farm.Add(serverName(i), mcptest.Options{Era: spec.Era, Tools: toolsOf(i, spec.Tools, 0)})
	}
	return nil
}

func (s *UpstreamService) Change(i int, _ *struct{}) error {
	s.changes++
	s.farm.Server(serverName(i)).SetTools(toolsOf(i, s.spec.Tools, s.changes)...)
	return nil
}

func (s *UpstreamService) Counts(_ int, sum *mcptest.Counts) error {
	for i := s.spec.First; i < s.spec.First+s.spec.Servers; i++ {
		c := s.farm.Server(serverName(i)).Counts()
		sum.Connections += c.Connections
		sum.Sessions += c.Sessions
		sum.Streams += c.Streams
		sum.StreamsOpened += c.StreamsOpened
		sum.Listings += c.Listings
		sum.Executions += c.Executions
	}
	return nil
}

// toolsOf returns definitions of about 450 bytes, which differ between servers.
// Only the last depends on the version.
func toolsOf(server, n, version int) []string {
	tools := make([]string, n)
	for i := range tools {
		name, v := fmt.Sprintf("tool_%02d", i), 0
		if i < 2 {
			name = []string{"echo", "big"}[i]
		}
		if i == n-1 {
			v = version
		}
		tools[i] = fmt.Sprintf(`{"name":%q,"description":"Finds the records of kind %d on server %d that match a query, `+
			`and returns them a page at a time, newest first. Version %d.","inputSchema":{"type":"object","properties":{`+
			`"query":{"type":"string","description":"The words that a record must have"},`+
			`"limit":{"type":"integer","description":"The most records to return","minimum":1,"maximum":100},`+
			`"cursor":{"type":"string","description":"Where the last page ended"}}}}`, name, i, server, v)
	}
	return tools
}
