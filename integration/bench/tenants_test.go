//go:build bench && unix

package bench_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

var (
	tenantCount = flag.Int("tenants", 1000, "`number` of tenants at rest")
	tenantRest  = flag.Duration("tenants-rest", time.Minute, "how long they are left alone")
)

// BenchmarkTenantsAtRest measures one serve, NATS included, in which each tenant has a server
// and a token, and has made a call through the gateway in a session that is still open.
func BenchmarkTenantsAtRest(b *testing.B) {
	box := harness.New(b)
	serve, up := box.Serve(), startUpstream(b, UpstreamSpec{Servers: *tenantCount, Tools: scaleTools})
	nc := box.Connect()
	_, key := box.Fleet()
	fleet, sealKey := must(store.New(nc, "")), must(seal.Parse(key))
	agents := make([]*agent, *tenantCount)
	join := func(i int) error {
		tenant := fmt.Sprint("tenant-", i)
		ops, err := client.New(b.Context(), nc, client.Options{Tenant: tenant, Key: key})
		if err != nil {
			return err
		}
		defer ops.Close()
		if _, err := ops.Apply(b.Context(), []events.Spec{{Name: "up", Endpoint: events.Endpoint{URL: up.url(i)}}}, client.ApplyOptions{}); err != nil {
			return err
		}
		if err := callServer(b.Context(), ops, "up", i); err != nil {
			return err
		}
		_, token, err := access.Create(b.Context(), fleet, sealKey, access.Token{Tenant: tenant, Caller: "agent", Role: access.Call})
		if err != nil {
			return err
		}
		agents[i] = newAgent(serve.URL+"/mcp", token, mcptest.Legacy)
		return agents[i].handshake()
	}
	var joining errgroup.Group
	joining.SetLimit(8)
	for i := range agents {
		joining.Go(func() error { return join(i) })
	}
	if err := joining.Wait(); err != nil {
		b.Fatal(err)
	}
	nc.Close()
	callAll := func() {
		for i, a := range agents {
			if _, err := a.echo("up__echo", "a tenant"); err != nil {
				b.Fatalf("tenant %d: %v", i, err)
			}
			a.close()
		}
	}
	callAll()
	time.Sleep(15 * time.Second) // the registering clients' consumers expire after 10 s

	process := pid(serve.PID())
	before, began := process.cpu(), time.Now()
	time.Sleep(*tenantRest)
	share := 100 * float64(process.cpu()-before) / float64(time.Since(began))
	printTable(fmt.Sprintf("%d tenants at rest for %v", *tenantCount, *tenantRest),
		[]string{"CPU, % of a core", "Target for 1,000", "Resident memory, MiB"},
		[]string{figure(share), "5", figure(float64(process.resident()) / mib)})
	callAll()
}
