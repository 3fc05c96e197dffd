package upstream

import (
	"testing"
	"time"
)

func TestASubscriptionThatTheServerCancelsIsOpenedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, modernStdio)
	c, err := r.tryDial()
	if err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(patience); !c.Info().Streaming && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	first := r.Last("subscriptions/listen").ID
	r.Child(t, 0).Stdout(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + first + "}}\n")
	for r.Last("subscriptions/listen").ID == first {
		select {
		case <-r.changes:
		case <-time.After(patience):
			t.Fatal("the subscription was not opened again")
		}
	}
}
