package events

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// Kind is a kind of definition.
type Kind string

// The kinds of definition in a catalog.
const (
	Tool     Kind = "tool"
	Prompt   Kind = "prompt"
	Resource Kind = "resource"
	Template Kind = "template"
)

var kinds = [...]Kind{Tool, Prompt, Resource, Template}

// NameField returns the member that identifies a definition of this kind.
func (k Kind) NameField() string {
	switch k {
	case Resource:
		return "uri"
	case Template:
		return "uriTemplate"
	default:
		return "name"
	}
}

// Definition is one tool, prompt, resource or template as its server gave it.
// On the wire it is that JSON object and nothing more.
type Definition struct {
	// Name is a tool's or prompt's name, a resource's URI or a template's URI template.
	Name string
	JSON Raw
}

// MarshalJSON returns the server's own JSON.
func (d Definition) MarshalJSON() ([]byte, error) { return d.JSON.MarshalJSON() }

// Description returns the definition's description, or "".
func (d Definition) Description() string { return gjson.Get(string(d.JSON), "description").Str }

// Catalog is everything that one listing of a server found.
type Catalog struct {
	Tools     []Definition `json:"tools"`
	Prompts   []Definition `json:"prompts,omitempty"`
	Resources []Definition `json:"resources,omitempty"`
	Templates []Definition `json:"resourceTemplates,omitempty"`

	Instructions string `json:"instructions,omitempty"`
	Capabilities Raw    `json:"capabilities,omitempty"`
	ServerInfo   Raw    `json:"serverInfo,omitempty"`
	// Meta is the _meta of the tool listing that this catalog came from.
	Meta Raw `json:"_meta,omitempty"`
	// Skipped says what was left out, and why.
	Skipped []Skipped `json:"skipped,omitempty"`
}

// Skipped is a definition that was left out of a catalog. With no Name, it is
// one that had none, or the whole listing of that kind if Listing is set.
type Skipped struct {
	Kind    Kind   `json:"kind"`
	Name    string `json:"name,omitempty"`
	Listing bool   `json:"listing,omitempty"`
	Reason  string `json:"reason"`
}

// Of returns the catalog's list of one kind, for reading or replacing.
func (c *Catalog) Of(kind Kind) *[]Definition {
	switch kind {
	case Prompt:
		return &c.Prompts
	case Resource:
		return &c.Resources
	case Template:
		return &c.Templates
	default:
		return &c.Tools
	}
}

// UnmarshalJSON reads a catalog. Its definitions share one copy of data.
func (c *Catalog) UnmarshalJSON(data []byte) error {
	*c = Catalog{Tools: []Definition{}}
	object := gjson.Parse(string(data))
	if !object.IsObject() && object.Raw != "null" {
		return errors.New("a catalog must be a JSON object")
	}
	var err error
	lists := map[string]Kind{"tools": Tool, "prompts": Prompt, "resources": Resource, "resourceTemplates": Template}
	object.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "instructions":
			c.Instructions = value.Str
		case "capabilities":
			c.Capabilities = Raw(value.Raw)
		case "serverInfo":
			c.ServerInfo = Raw(value.Raw)
		case "_meta":
			c.Meta = Raw(value.Raw)
		case "skipped":
			for _, s := range value.Array() {
				c.Skipped = append(c.Skipped, Skipped{
					Kind: Kind(s.Get("kind").Str), Name: s.Get("name").Str,
					Listing: s.Get("listing").Bool(), Reason: s.Get("reason").Str,
				})
			}
		default:
			if kind, ok := lists[key.Str]; ok {
				if !value.IsArray() && value.Type != gjson.Null {
					err = fmt.Errorf("a catalog's %q must be an array", key.Str)
				}
				list := c.Of(kind)
				for _, d := range value.Array() {
					*list = append(*list, Definition{Name: d.Get(kind.NameField()).Str, JSON: Raw(d.Raw)})
				}
			}
		}
		return err == nil
	})
	return err
}

// Digest identifies the catalog's content. The order of definitions and of keys
// does not count. Nor do Meta and the wording of Skipped reasons, where servers
// put request IDs and times that would make every listing a new revision.
func (c *Catalog) Digest() string {
	var sums [][sha256.Size]byte
	var buf []byte
	add := func(label, value string) {
		buf = rawjson.AppendCanonical(append(append(buf[:0], label...), 0), value)
		sums = append(sums, sha256.Sum256(buf))
	}
	for _, kind := range kinds {
		for _, d := range *c.Of(kind) {
			add(string(kind), string(d.JSON))
		}
	}
	for _, s := range c.Skipped {
		add("skipped "+string(s.Kind), string(rawjson.AppendString(nil, s.Name)))
	}
	add("instructions", string(rawjson.AppendString(nil, c.Instructions)))
	add("capabilities", string(c.Capabilities))
	add("serverInfo", string(c.ServerInfo))

	slices.SortFunc(sums, func(a, b [sha256.Size]byte) int { return bytes.Compare(a[:], b[:]) })
	all := sha256.New()
	for _, sum := range sums {
		all.Write(sum[:])
	}
	return hex.EncodeToString(all.Sum(nil))
}
