package secondcopy

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// keptBytes of an erased value stay, which hold its format and its key's ID. That is 8 bytes in base64.
const keptBytes = 6

// eraseFormer blanks the values under former fleet keys, which NATS has replaced but still has
// in its blocks. Fleet is the store's identity as the copy has it. NATS must be down.
func (s storeFiles) eraseFormer(names *store.Store, fleet []byte) error {
	var identity store.Fleet
	if json.Unmarshal(fleet, &identity) != nil || identity.FormerKeyIDs == "" || identity.Rotating() {
		return nil //nolint:nilerr // a copy that lacks it tells of no rotation
	}
	// A store that was put back from before the rotation still needs those values.
	rotated := false
	if err := s.rewrite(names.State.Stream(), func(value []byte) bool {
		rotated = rotated || bytes.Equal(value, fleet)
		return false
	}); err != nil || !rotated {
		return err
	}
	former := func(value []byte) bool { return len(value) > keptBytes && identity.Had(seal.Under(value)) }
	// Of a body only the first chunk is found, but the others are of no use without its nonce.
	for _, stream := range []string{names.State.Stream(), names.Tasks.Stream(), names.Bodies.Stream()} {
		if err := s.rewrite(stream, func(value []byte) bool { return former(value) && fill(value[keptBytes:], 0) }); err != nil {
			return err
		}
	}
	return s.rewrite(names.Records.Stream(), func(value []byte) bool {
		spec := gjson.GetBytes(value, "spec")
		sealed, _ := base64.StdEncoding.DecodeString(spec.Str) // or it is no spec
		text := bytes.TrimRight(value[spec.Index:][:len(spec.Raw)], `="`)
		return former(sealed) && fill(text[len(`"`)+base64.StdEncoding.EncodedLen(keptBytes):], 'A')
	})
}

// fill reports whether it has changed anything.
func fill(data []byte, with byte) (changed bool) {
	for i := range data {
		changed = changed || data[i] != with
		data[i] = with
	}
	return changed
}

// rewrite lets edit change the value of each of a stream's records in place, and report that it has.
func (s storeFiles) rewrite(stream string, edit func(value []byte) bool) error {
	dir := filepath.Join(s.stream(stream), "msgs")
	names, err := list(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		number, err := strconv.Atoi(strings.TrimSuffix(name, ".blk"))
		if err != nil {
			continue
		}
		path := filepath.Join(dir, name)
		b, err := readBlock(path, stream, number)
		if err == nil && b.edit(edit) {
			err = replaceBlock(path, b.data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// edit is rewrite for one block, and mends the checksums.
func (b block) edit(edit func(value []byte) bool) (changed bool) {
	for at := 0; ; {
		size := b.soundAt(at)
		if size == 0 {
			return changed
		}
		record := b.data[at : at+size]
		at += size
		subjectEnd, end := recordStart+int(little.Uint16(record[20:])), size-checksumBytes
		payload, headers := record[subjectEnd:end], 0
		if little.Uint32(record)&hasHeaders != 0 {
			payload, headers = payload[4:], int(little.Uint32(payload))
		}
		if edit(payload[headers:]) {
			little.PutUint64(record[end:], b.checksum(record, record[recordStart:subjectEnd], payload))
			changed = true
		}
	}
}
