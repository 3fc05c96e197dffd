package goroutines

import (
	"context"
	"testing"
)

func TestCloseWaitsAndNothingStartsOnceItHasBegun(t *testing.T) {
	g := NewGroup(t.Context())
	var ended, startedLate bool
	g.Start(func(ctx context.Context) {
		<-ctx.Done()
		startedLate, ended = g.Go(func() {}), true
	})
	g.Close()
	if !ended || startedLate {
		t.Errorf("after Close: ended = %v, started another = %v", ended, startedLate)
	}
}
