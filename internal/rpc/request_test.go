package rpc

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

const smallPayload = 8 << 10

// serve starts worker "w", and returns a caller on another connection.
func serve(t *testing.T, server *natstest.Server, handle func(context.Context, *Incoming) Reply) (*Server, *Client) {
	t.Helper()
	b := newLink(server.Connect())
	s, err := Serve(b, "w", handle)
	must(t, err)
	t.Cleanup(func() { s.Close(t.Context()) })
	must(t, b.Conn.Flush())
	c, err := NewClient(newLink(server.Connect()), "acme")
	must(t, err)
	t.Cleanup(c.Close)
	return s, c
}

func echo(ctx context.Context, in *Incoming) Reply {
	body, failure := in.ReadBody(ctx, 1<<20)
	return Reply{Body: body, Error: failure}
}

func TestBodiesOfAnySizeCrossASmallMaxPayloadBothWays(t *testing.T) {
	t.Parallel()
	// The body goes out, back as a notification and a question, out as the answer,
	// and back as the result.
	_, c := serve(t, natstest.Start(t, natstest.MaxPayload(smallPayload)), func(ctx context.Context, in *Incoming) Reply {
		reply := echo(ctx, in)
		if reply.Error != nil {
			return reply
		}
		in.Notify("note", reply.Body)
		answer, err := in.Ask(ctx, "question", reply.Body)
		if err != nil {
			return Fail(events.Unavailable, "%v", err)
		}
		return Reply{Body: answer}
	})
	chunk := store.ChunkSize(c.link.Conn)
	for _, size := range []int{0, 1, chunk / 2, chunk/2 + 1, chunk, chunk + 1, smallPayload, 3 * chunk, 1 << 20} {
		body, noted := make([]byte, size), []byte(nil)
		_, _ = rand.Read(body)
		reply := c.Do(patient(t), "w", Request{Op: OpCall, Body: body}, Listener{
			Notify: func(_ string, params []byte) { noted = params },
			Ask:    func(_ context.Context, _ string, params []byte) ([]byte, error) { return params, nil },
		})
		if reply.Error != nil || !bytes.Equal(reply.Body, body) || !bytes.Equal(noted, body) {
			t.Errorf("%d bytes came back as %d and %d (%v)", size, len(noted), len(reply.Body), reply.Error)
		}
	}
	if reply := c.Do(patient(t), "w", Request{Op: OpCall, Body: make([]byte, 1<<20+1)}, Listener{}); reply.Error == nil || reply.Error.Code != events.TooLarge {
		t.Errorf("a body over the limit got %+v", reply.Error)
	}
}

func TestALargeErrorArrivesWhole(t *testing.T) {
	t.Parallel()
	long := string(bytes.Repeat([]byte("<é"), smallPayload))
	want := events.Raw(`{"code":1,"message":"` + long + `"}`)
	_, c := serve(t, natstest.Start(t, natstest.MaxPayload(smallPayload)), func(context.Context, *Incoming) Reply {
		return Reply{Error: &events.Error{Code: events.ServerError, Message: long, Server: want}}
	})
	if got := c.Do(patient(t), "w", Request{Op: OpCall}, Listener{}).Error; got == nil || got.Server != want {
		t.Errorf("the error arrived as %.200v", got)
	}
}

func TestARequestThatReachedNoWorkerIsMoved(t *testing.T) {
	t.Parallel()
	s, c := serve(t, natstest.Start(t), echo)
	s.Close(t.Context())
	for _, worker := range []string{"w", "nobody", AnyWorker} {
		if reply := c.Do(patient(t), worker, Request{Op: OpCall}, Listener{}); !reply.Moved {
			t.Errorf("a request to %s got %+v", worker, reply)
		}
	}
}

func TestACallerThatGivesUpCancelsTheRequest(t *testing.T) {
	t.Parallel()
	ctx, giveUp := context.WithCancel(t.Context())
	ended := make(chan string, 1)
	_, c := serve(t, natstest.Start(t), func(ctx context.Context, in *Incoming) Reply {
		giveUp()
		<-ctx.Done()
		ended <- in.Tenant
		return Reply{}
	})
	began := time.Now()
	if reply := c.Do(ctx, "w", Request{Op: OpCall}, Listener{}); !errors.Is(reply.Error, events.OutcomeUnknown) {
		t.Errorf("the caller got %+v", reply)
	}
	if tenant := waittest.Receive(t, ended); tenant != "acme" {
		t.Errorf("the request was of tenant %q", tenant)
	}
	if time.Since(began) >= abandonIntervals*aliveInterval {
		t.Error("the request ended only when the worker took its caller for lost")
	}
}

func TestACallersDeadlineIsTheWorkersToo(t *testing.T) {
	t.Parallel()
	_, c := serve(t, natstest.Start(t), func(ctx context.Context, _ *Incoming) Reply {
		if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > patience {
			return Fail(events.BadRequest, "the worker's deadline is %v", deadline)
		}
		return Reply{Body: []byte("in time")}
	})
	if reply := c.Do(patient(t), "w", Request{Op: OpCall}, Listener{}); string(reply.Body) != "in time" {
		t.Errorf("the caller got %+v (%v)", reply, reply.Error)
	}
}

func TestAWorkerSendsNothingToASubjectOutsideTheInbox(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t, natstest.MaxPayload(smallPayload))
	var handled atomic.Int32
	s, c := serve(t, server, func(ctx context.Context, in *Incoming) Reply {
		handled.Add(1)
		return echo(ctx, in)
	})
	nc, key := c.link.Conn, "$KV.toolberth_catalog.acme.victim"
	spy, err := nc.SubscribeSync(key)
	must(t, err)
	offer, err := s.link.OfferTo("acme", []byte("secret"))
	must(t, err)
	defer offer.Close()
	must(t, s.link.Conn.Flush())

	for _, data := range []string{`{"v":1,"op":"call"}` + "\nvalue", "not a frame"} {
		must(t, nc.PublishRequest("toolberth.call.acme.w", key, []byte(data)))
	}
	must(t, nc.PublishRequest(offer.Subject, key, []byte("0")))
	// Each of these follows one of those on its subscription, so it comes back last.
	if reply := c.Do(patient(t), "w", Request{Op: OpCall, Transfer: &Transfer{Subject: key, Size: 1}}, Listener{}); !errors.Is(reply.Error, events.BadRequest) {
		t.Errorf("a transfer from a key got %+v", reply)
	}
	_, err = c.link.Pull(patient(t), &offer.Transfer, budget.Meter{})
	must(t, err)
	if n, _, _ := spy.Pending(); n != 0 || handled.Load() != 1 {
		t.Errorf("%d messages went to the key, and %d requests were handled", n, handled.Load())
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte(`{"v":1,"op":"call","key":"t.s","timeout":"1s","pin":{"revision":2},"capabilities":{"a":1}}` + "\n{\n}"))
	f.Add([]byte(`{"v":1,"kind":"result","error":{"code":"busy","server":{"code":1}},"transfer":{"size":-1}}`))
	f.Add([]byte("null\n\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip[Request](t, data)
		roundTrip[Reply](t, data)
	})
}

// roundTrip checks that whatever is read as a frame can be sent on, with its body
// untouched, and that a second trip changes nothing.
func roundTrip[Head Request | Reply](t *testing.T, data []byte) {
	var heads [3]Head
	body, err := decodeFrame(data, &heads[0])
	if err != nil {
		return
	}
	for i := range 2 {
		frame, err := encodeFrame(&heads[i], body)
		must(t, err)
		if again, err := decodeFrame(frame, &heads[i+1]); err != nil || !slices.Equal(again, body) {
			t.Fatalf("%q became %q (%v)", data, frame, err)
		}
	}
	if !reflect.DeepEqual(heads[1], heads[2]) {
		t.Fatalf("%+v became %+v", heads[1], heads[2])
	}
}
