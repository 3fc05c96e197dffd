package toolset

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// KeyPrefix starts "toolset.<tenant>.<name>", a set's key in the state bucket.
	KeyPrefix = "toolset."
	format    = 1
	binding   = "tool set"
)

// stored is a value in the state bucket, before sealing. It is sealed so that only a holder
// of the fleet key can widen what a token allows.
type stored struct {
	Format int `json:"v"`
	Set
}

func keyOf(tenant, name string) string {
	return KeyPrefix + events.Token(tenant) + "." + events.Token(name)
}

// ParseKey returns the tenant and the name in a set's key.
func ParseKey(key string) (tenant, name string) {
	tenant, name, _ = strings.Cut(strings.TrimPrefix(key, KeyPrefix), ".")
	tenant, _ = events.ParseToken(tenant) // a key that nothing here wrote names no set that can be asked for
	name, _ = events.ParseToken(name)
	return tenant, name
}

func encode(key *seal.Key, tenant string, s Set) []byte {
	plain, _ := json.Marshal(stored{format, s}) // plain data always encodes
	return key.Seal(plain, binding, keyOf(tenant, s.Name))
}

// Decode reads an entry that has a value. One that this build cannot enforce in full
// comes back invalid.
func Decode(key *seal.Key, e store.Entry) *Set {
	var s stored
	plain, err := key.Open(e.Value, binding, e.Key)
	if err == nil {
		err = json.Unmarshal(plain, &s)
	}
	if err == nil && (s.Format > format || len(rawjson.Unknown[stored](plain)) > 0) {
		err = store.ErrNewerFormat
	}
	if err != nil {
		_, name := ParseKey(e.Key)
		return &Set{Name: name, Invalid: fmt.Sprintf("it cannot be read: %v", err)}
	}
	return &s.Set
}
