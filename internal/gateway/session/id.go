package session

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
)

const (
	// idPrefix has the ID's format.
	idPrefix = "s1."
	// maxCapabilities bounds what a client declared, and with that the ID, to maxID.
	maxCapabilities = 200
	maxID           = 512
)

// idText gives each ID one spelling.
var idText = base64.RawURLEncoding.Strict()

// identity is what a session's ID holds. The owner is not in it, but is needed to open it.
type identity struct {
	Name         string     `json:"n"`
	Version      string     `json:"p"`
	Capabilities events.Raw `json:"c"`
}

func (o Owner) binding() []string {
	binding := []string{"session id", o.Tenant, o.Token, o.Name, o.Server, strconv.FormatBool(o.Search)}
	if o.Toolset != "" { // so a gateway that knows no tool sets cannot open it
		binding = append(binding, o.Toolset)
	}
	return binding
}

func sealID(key *seal.Key, o Owner, i identity) string {
	plain, _ := rawjson.Marshal(i) // the capabilities came from a message that was checked
	return idPrefix + idText.EncodeToString(key.Seal(plain, o.binding()...))
}

// openID reports false for a text that no gateway of the fleet gave to that owner.
func openID(key *seal.Key, o Owner, id string) (i identity, ok bool) {
	text, ok := strings.CutPrefix(id, idPrefix)
	if !ok || len(id) > maxID {
		return i, false
	}
	sealed, err := idText.DecodeString(text)
	if err != nil {
		return i, false
	}
	plain, err := key.Open(sealed, o.binding()...)
	return i, err == nil && json.Unmarshal(plain, &i) == nil
}

// identify opens an ID. Whoever has a former fleet key could make one under that, so such
// an ID counts only if the session's record, which is under the present key, has its digest.
func (t *Table) identify(ctx context.Context, o Owner, id string) (identity, error) {
	if i, ok := openID(t.key, o, id); ok {
		return i, nil
	}
	i, ok := openID(t.key.WithFormer(), o, id)
	if !ok {
		return i, ErrUnknown
	}
	ctx, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	sealed, _, err := t.records.Get(ctx, i.Name)
	if err != nil {
		return i, err
	}
	if plain, err := t.key.Open(sealed, recordBinding, i.Name); err != nil || gjson.GetBytes(plain, "id").Str != digest(id) {
		return i, ErrUnknown
	}
	return i, nil
}

func digest(id string) string {
	sum := sha256.Sum256([]byte(id))
	return idText.EncodeToString(sum[:16])
}

// answerable returns what a client has declared that it can answer and show. If that is too
// long for an ID, only the members that the protocol defines are kept.
func answerable(declared gjson.Result) string {
	elicitation, sampling := declared.Get("elicitation"), declared.Get("sampling")
	apps := rawjson.Remove("extensions")
	if mcpwire.ShowsApps(declared.Raw) {
		apps.Value = rawjson.Object(rawjson.Set(mcpwire.AppsExtension, "{}"))
	}
	whole := rawjson.Object(rawjson.Set("elicitation", elicitation.Raw), rawjson.Set("sampling", sampling.Raw), apps)
	if len(whole) <= maxCapabilities {
		return whole
	}
	return rawjson.Object(rawjson.Set("elicitation", outline(elicitation, "form", "url")), rawjson.Set("sampling", outline(sampling, "context", "tools")), apps)
}

// outline returns an object with those of the members that it has, each empty.
func outline(object gjson.Result, keys ...string) string {
	if !object.IsObject() {
		return ""
	}
	var members []rawjson.Member
	for _, key := range keys {
		if object.Get(key).Exists() {
			members = append(members, rawjson.Set(key, "{}"))
		}
	}
	return rawjson.Object(members...)
}
