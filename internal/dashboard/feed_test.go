package dashboard

import (
	"fmt"
	"slices"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestARunOfLikeFailuresIsOneLine(t *testing.T) {
	var f feed
	for _, e := range []events.Event{
		{Server: "a", Seq: 1, Type: events.Evicted, Cause: events.CauseDNS},
		{Server: "b", Seq: 1, Type: events.Connected},
		{Server: "a", Seq: 2, Type: events.Evicted, Cause: events.CauseDNS},
		{Server: "a", Seq: 2, Type: events.Evicted, Cause: events.CauseDNS}, // delivered twice
		{Server: "a", Seq: 3, Type: events.Evicted, Cause: events.CauseTLS},
		{Server: "a", Seq: 4, Type: events.Connected},
		{Server: "a", Seq: 5, Type: events.Evicted, Cause: events.CauseTLS},
	} {
		f.add(line{Event: &e, repeats: 1})
	}
	var got []string
	for _, l := range f.lines {
		got = append(got, fmt.Sprintf("%s%d×%d", l.Server, l.Seq, l.repeats))
	}
	if want := []string{"b1×1", "a2×2", "a3×1", "a4×1", "a5×1"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFeedDropsItsOldestLines(t *testing.T) {
	var f feed
	for seq := range uint64(feedLength + 10) {
		f.add(line{Event: &events.Event{Seq: seq, Type: events.Connected}})
	}
	if len(f.lines) != feedLength || f.lines[0].Seq != 10 {
		t.Errorf("it has %d lines, from number %d", len(f.lines), f.lines[0].Seq)
	}
}
