package rpc

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

// Clients and workers of different versions exchange these.
func TestFramesKeepTheirFormat(t *testing.T) {
	goldentest.Pin[[]Request](t, "requests")
	goldentest.Pin[[]Reply](t, "replies")
	goldentest.Pin[[]Open](t, "open")
	goldentest.Pin[Place](t, "place")

	frame, _ := encodeFrame(&Request{Format: 1, Op: OpCall}, []byte("{\n}"))
	description, _ := json.Marshal(Description{Catalog: new(events.Catalog)})
	for _, pair := range [][2]string{
		{string(frame), `{"v":1,"op":"call"}` + "\n{\n}"},
		{string(description), `{"record":null,"catalog":{"tools":null},"idle":"0s"}`},
		{fmt.Sprint([]Op{OpCall, OpSubscribe, OpOpen, OpDescribe, OpRefresh, OpInspect, opCancel, opPing, opAnswer}),
			"[call subscribe open describe refresh inspect cancel ping answer]"},
		{fmt.Sprint([]frameKind{frameResult, frameNotify, frameAsk, frameAlive}), "[result notify ask alive]"},
		{fmt.Sprint([]string{AnyWorker, Subscribed}), "[any subscribed]"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%q must stay %q", pair[0], pair[1])
		}
	}
}
