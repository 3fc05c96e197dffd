package audit

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestTheLogCountsEveryRecordThatIsLostAtTheEnd(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	var log bytes.Buffer
	w := NewWriter(provision(t, server.Connect()), slog.New(slog.NewTextHandler(&log, nil)))
	server.Stop()
	w.Write(call("acme", 0))
	waittest.Until(t, "the first batch to be on its way", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return len(w.records) == 0
	})
	for i := range 27 {
		w.Write(call([]string{"acme", "other"}[i%2], i))
	}
	w.Close()
	w.Close()
	if got := log.String(); strings.Count(got, "count=") != 1 || !strings.Contains(got, "count=28") {
		t.Errorf("28 lost records were logged as:\n%s", got)
	}
}
