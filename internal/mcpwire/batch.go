package mcpwire

import (
	"bytes"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// BatchVersion is the one version that has JSON-RPC batches.
const BatchVersion = "2025-03-26"

// IsBatch reports whether data is a valid JSON array.
func IsBatch(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) && rawjson.Check(data) == nil
}

// SplitBatch returns the members of a batch, which share its memory. It refuses one
// with none, or with more than limit.
func SplitBatch(data []byte, limit int) (members [][]byte, refusal *jsonrpc.Error) {
	for _, member := range rawjson.View(data).ForEach {
		if len(members) == limit {
			return nil, Errorf(jsonrpc.CodeInvalidRequest, "the batch has over %d messages, and none was run; send fewer at once", limit)
		}
		members = append(members, rawjson.Bytes(member.Raw))
	}
	if members == nil {
		return nil, Errorf(jsonrpc.CodeInvalidRequest, "the batch is empty")
	}
	return members, nil
}

// Batch returns the batch of those messages.
func Batch(messages []Outgoing) Outgoing {
	var b bytes.Buffer
	for i, m := range messages {
		if i > 0 {
			b.WriteByte(',')
		}
		_ = m.WriteBody(&b) // a buffer takes every write
	}
	return Outgoing{"[", rawjson.Text(b.Bytes()), "]"}
}
