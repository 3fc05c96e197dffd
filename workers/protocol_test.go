package workers_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// This follows docs/protocol.md with a stock JetStream client: it queues a job,
// waits for it in the record, and reads the catalog that it brought.
func TestTheBucketsCanBeReadAsSpecified(t *testing.T) {
	a, _, s := startAPIAgent(t, "echo")
	ctx := fleettest.Context(t)
	js, _ := jetstream.New(a.nc)
	get := func(bucket, key string) []byte {
		t.Helper()
		kv, err := js.KeyValue(ctx, bucket)
		if err != nil {
			t.Fatal(err)
		}
		entry, err := kv.Get(ctx, key)
		if err != nil {
			t.Fatalf("%s in %s: %v", key, bucket, err)
		}
		return entry.Value()
	}
	var names []string
	for i := range 600 { // they compress badly, and so take several chunks
		names = append(names, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i))))
	}
	s.SetQuiet(true)
	s.SetTools(mcptest.Tools(names...)...)
	ack, err := js.Publish(ctx, "toolberth.job.refresh.default.s", nil)
	if err != nil {
		t.Fatal(err)
	}
	var record gjson.Result
	waittest.Until(t, "the job to be done", func() bool {
		record = gjson.ParseBytes(get("toolberth_catalog", "default.s"))
		return record.Get("refresh.done").Uint() >= ack.Sequence
	})

	body := record.Get("catalog.body")
	var packed []byte
	for i := range body.Get("chunks").Int() {
		packed = append(packed, get("toolberth_bodies", fmt.Sprint(body.Get("key").Str, ".", i))...)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil || body.Get("chunks").Int() < 2 {
		t.Fatalf("body %s: %v", body.Raw, err)
	}
	catalog, _ := io.ReadAll(unpacked)
	a.want(body, "[sum,size]", fmt.Sprintf(`["%x",%d]`, sha256.Sum256(packed), len(catalog)))
	a.want(gjson.ParseBytes(catalog), "tools.599", mcptest.Tool(names[599]))

	indexKey := fmt.Sprintf("default.s.%s.%d.index", record.Get("uid").Str, record.Get("revision").Uint())
	waittest.Until(t, "the revision's index entry", func() bool {
		bodies, err := js.KeyValue(ctx, "toolberth_bodies")
		if err == nil {
			_, err = bodies.Get(ctx, indexKey)
		}
		return err == nil
	})
	index := get("toolberth_bodies", indexKey)
	a.want(gjson.ParseBytes(index), "[type,body]", `["catalog-updated",`+body.Raw+`]`)
	a.want(gjson.ParseBytes(get("toolberth_state", "fleet")), "@keys", `["v","store","keyId"]`)

	beats := a.listen("toolberth.alive.*")
	a.want(a.next(beats), "id", record.Get("owner").Raw)
}
