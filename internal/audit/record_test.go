package audit

import (
	"encoding/json"
	"testing"
	"time"
)

func TestACallsRecordReadsBackAsItWasWritten(t *testing.T) {
	t.Parallel()
	for _, count := range []uint64{0, 1} {
		want := Record{
			Time: time.Unix(1e9, 120).UTC(), Tenant: "t", Caller: "c", Act: "a", Server: "s", Name: "\"naïve\"\n<\\>",
			Outcome: OK, Duration: 1500, Worker: "w", Count: count,
		}
		var got Record
		if err := json.Unmarshal(want.encode(maxMessage), &got); err != nil || got != want {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}
