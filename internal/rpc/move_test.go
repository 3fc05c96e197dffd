package rpc

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// The move's own link is cut, so whatever comes meanwhile can come only over the bridge.
func TestAReplyThatComesInTheMiddleOfAMoveArrives(t *testing.T) {
	t.Parallel()
	arrived, answer := make(chan struct{}), make(chan struct{})
	_, c := serve(t, natstest.Start(t), func(context.Context, *Incoming) Reply {
		close(arrived)
		<-answer
		return Reply{Body: []byte("done")}
	})
	replies := make(chan Reply, 1)
	go func() { replies <- c.Do(patient(t), "w", Request{Op: OpCall}, Listener{}) }()
	waittest.Receive(t, arrived)
	must(t, Move(c.link.Conn, func() error {
		must(t, c.replies.sub.Unsubscribe())
		must(t, c.link.Conn.Flush())
		close(answer)
		if reply := waittest.Receive(t, replies); string(reply.Body) != "done" {
			t.Errorf("the reply is %+v", reply)
		}
		return nil
	}))
}

func TestCallsDuringAWorkersMoveEachRunOnce(t *testing.T) {
	t.Parallel()
	var runs sync.Map
	s, c := serve(t, natstest.Start(t), func(ctx context.Context, in *Incoming) Reply {
		if _, twice := runs.LoadOrStore(string(in.Body), nil); twice {
			t.Errorf("call %s ran twice", in.Body)
		}
		return echo(ctx, in)
	})
	var moved atomic.Bool
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for i := 0; !moved.Load(); i++ {
				body := fmt.Sprint(caller, i)
				if reply := c.Do(patient(t), "w", Request{Op: OpCall, Body: []byte(body)}, Listener{}); string(reply.Body) != body {
					t.Errorf("call %s: %+v", body, reply)
					return
				}
			}
		})
	}
	nc := s.link.Conn
	err := Move(nc, nc.ForceReconnect)
	moved.Store(true)
	callers.Wait()
	if err != nil || nc.Stats().Reconnects != 1 {
		t.Errorf("%d reconnects: %v", nc.Stats().Reconnects, err)
	}
}

func TestAConnectionWithNowhereToGoStays(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	nc := server.Connect(nats.NoReconnect())
	server.Stop()
	if err := Move(nc, func() error { panic("it reconnected") }); err == nil {
		t.Error("the move succeeded")
	}
}
