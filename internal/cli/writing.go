package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/httpapi/remote"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/store"
)

const failureInterval = 250 * time.Millisecond

// writing returns the connector of a command that writes to the store.
func (conn connector) writing() connector {
	conn.writes = true
	return conn
}

// withStoreHealth is withBackend for a command that shows why the store takes no writes,
// which is "" if it does. That is told first, in case nothing can be read either.
func (conn connector) withStoreHealth(ctx context.Context, ui *console, run func(b backend, storeError string) error) error {
	tell := func(storeError string) string {
		if storeError != "" {
			ui.errOut.Printf("Nothing can change for now, and this may be out of date: %s\n", storeError)
		}
		return storeError
	}
	if conn.overHTTP() {
		return conn.withAPI(ctx, func(api *remote.Client) error { return run(api, tell(api.Me.StoreError)) })
	}
	return conn.withFleet(ctx, func(f *node.Fleet) error {
		storeError := ""
		if failure := f.Store.AskFailure(ctx, conn.tenant()); failure != nil {
			storeError = tell(failure.Error())
		}
		return conn.onBackend(ctx, f, node.NoCatalogs, func(b backend) error { return run(b, storeError) })
	})
}

// whileWritable runs a command unless the store is known to take no writes, and ends it
// if that becomes known. Its writes would otherwise be tried until they time out.
func (conn connector) whileWritable(ctx context.Context, f *node.Fleet, run func(*node.Fleet) error) error {
	if failure := f.Store.AskFailure(ctx, conn.tenant()); failure != nil {
		return fmt.Errorf("%w; nothing was changed, so try again once that has ended", failure)
	}
	var failure *store.WriteFailure
	var asking sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	asking.Go(func() {
		for failure == nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(failureInterval):
				failure = f.Store.AskFailure(ctx, conn.tenant())
			}
		}
		conn.cancel()
	})
	err := run(f)
	stop()
	asking.Wait()
	if err != nil && failure != nil {
		return fmt.Errorf("%w; the change may be incomplete, so try again once that has ended", failure)
	}
	return err
}
