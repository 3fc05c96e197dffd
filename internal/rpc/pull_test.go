package rpc

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func randomBody(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.Read(body)
	return body
}

func TestAPullHasAFewChunksInFlightAndAsksForTheLastAlone(t *testing.T) {
	t.Parallel()
	const chunk = 10
	nc, body := natstest.Start(t).Connect(), randomBody(2*chunksInFlight*chunk+3)
	transfer, requests := Transfer{Subject: "offer", Size: len(body), Chunk: chunk}, make(chan *nats.Msg, 64)
	_, err := nc.ChanSubscribe(transfer.Subject, requests)
	must(t, err)
	pulled := make(chan []byte, 1)
	go func() {
		got, _ := newLink(nc).Pull(patient(t), &transfer, budget.Meter{})
		pulled <- got
	}()
	for _, n := range []int{chunksInFlight, chunksInFlight, 1} {
		var held []*nats.Msg
		for range n {
			held = append(held, waittest.Receive(t, requests))
		}
		must(t, nc.Flush())
		if len(requests) > 0 {
			t.Fatalf("more than %d requests were in flight", n)
		}
		for _, request := range slices.Backward(held) {
			from, to, _ := transfer.span(string(request.Data))
			if (to == len(body)) != (n == 1) {
				t.Fatalf("bytes %d to %d were asked for among %d requests", from, to, n)
			}
			must(t, request.Respond(body[from:to]))
		}
	}
	if got := waittest.Receive(t, pulled); !bytes.Equal(got, body) {
		t.Errorf("pulled %x, want %x", got, body)
	}
}

// The first release, and agents of the request API, know only offsets.
func TestTransfersWorkWithAnEndThatKnowsOnlyOffsets(t *testing.T) {
	t.Parallel()
	l, body := newLink(natstest.Start(t, natstest.MaxPayload(smallPayload)).Connect()), randomBody(5*smallPayload)
	_, err := l.Conn.Subscribe("old", func(msg *nats.Msg) {
		from, err := strconv.Atoi(string(msg.Data))
		if err != nil {
			t.Errorf("it was asked for %q", msg.Data)
		}
		_ = msg.Respond(body[from:min(from+1000+from%7, len(body))])
	})
	must(t, err)
	if got, err := l.Pull(patient(t), &Transfer{Subject: "old", Size: len(body)}, budget.Meter{}); err != nil || !bytes.Equal(got, body) {
		t.Errorf("pulling from it: %d bytes, %v", len(got), err)
	}

	offer, err := l.OfferTo("acme", body)
	must(t, err)
	defer offer.Close()
	var got []byte
	for len(got) < len(body) {
		msg, err := l.Conn.RequestWithContext(patient(t), offer.Subject, fmt.Append(nil, len(got)))
		must(t, err)
		if want := min(store.ChunkSize(l.Conn), len(body)-len(got)); len(msg.Data) != want {
			t.Fatalf("at %d it got %d bytes, want %d", len(got), len(msg.Data), want)
		}
		got = append(got, msg.Data...)
	}
	if !bytes.Equal(got, body) {
		t.Error("it pulled other bytes than were offered")
	}
}

func TestAnOfferAnswersOnlyWithinItsBodyAndItsChunk(t *testing.T) {
	for request, want := range map[string]string{
		"0": "0 10 true", "95": "95 100 true", "20 3": "20 23 true", "20 9223372036854775807": "20 30 true", "98 5": "98 100 true",
		"100": "0 0 false", "-1": "0 0 false", "5 0": "0 0 false", "5 -1": "0 0 false", "5 ": "0 0 false", "x 5": "0 0 false", "": "0 0 false",
	} {
		if got := fmt.Sprint(Transfer{Size: 100, Chunk: 10}.span(request)); got != want {
			t.Errorf("%q: got %s, want %s", request, got, want)
		}
	}
}
