package rawjson

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// Pointer returns the keys along a reference such as "#/$defs/Name", or false if it is not
// a JSON pointer into its own document.
func Pointer(ref string) (keys []string, ok bool) {
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return nil, false
	}
	for _, step := range steps[1:] {
		keys = append(keys, pointerEscapes.Replace(step))
	}
	return keys, true
}

// Refs resolves the references within one value, such as a JSON Schema. However many there
// are, it reads each object or array on their way once. It is not for concurrent use.
type Refs struct {
	// Root is the value that references start from.
	Root    gjson.Result
	members map[string]*Refs // nil until a reference has led through Root
}

// Resolve returns what a [Pointer] points at, if anything, and how many bytes it had to read.
// Of two equal keys it takes the last, as validators do.
func (r *Refs) Resolve(ref string) (target gjson.Result, read int) {
	keys, ok := Pointer(ref)
	if !ok {
		return gjson.Result{}, 0
	}
	at := r
	for _, key := range keys {
		if at.members == nil {
			at.index()
			read += len(at.Root.Raw)
		}
		if at = at.members[key]; at == nil {
			return gjson.Result{}, read
		}
	}
	return at.Root, read
}

func (r *Refs) index() {
	r.members = map[string]*Refs{}
	if r.Root.Type != gjson.JSON {
		return
	}
	isArray := r.Root.IsArray()
	for key, value := range r.Root.ForEach {
		if isArray {
			key.Str = strconv.Itoa(len(r.members))
		}
		r.members[key.Str] = &Refs{Root: value}
	}
}
