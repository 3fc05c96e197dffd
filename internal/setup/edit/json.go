package edit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

var jsonSyntax = syntax{decodeJSON, setJSON, removeJSON, spanJSON}

func parseJSON(text string) (hujson.Value, error) {
	// The parser wants a line comment to be ended, even at the end of the file.
	return hujson.Parse([]byte(text + "\n"))
}

func decodeJSON(text string) (any, error) {
	top, err := parseJSON(text)
	return fromJSON(top), err
}

func fromJSON(value hujson.Value) any {
	switch v := value.Value.(type) {
	case *hujson.Object:
		object := make(map[string]any, len(v.Members))
		for _, m := range v.Members {
			object[keyOf(m)] = fromJSON(m.Value)
		}
		return object
	case *hujson.Array:
		items := make([]any, len(v.Elements))
		for i, item := range v.Elements {
			items[i] = fromJSON(item)
		}
		return items
	case hujson.Literal:
		switch v.Kind() {
		case '"':
			return v.String()
		case '0':
			return json.Number(v)
		case 't', 'f':
			return v.Bool()
		}
	}
	return nil
}

func keyOf(m hujson.ObjectMember) string {
	name, _ := m.Name.Value.(hujson.Literal)
	return name.String()
}

// jsonObject is an object being edited.
type jsonObject struct {
	*hujson.Object
	// newLine starts a line at the members' indentation, and step indents once more.
	newLine, step string
	// oneLine is set if the members share a line.
	oneLine bool
}

// index returns the member that counts, which of two with one key is the last, or -1.
func index(object *hujson.Object, key string) int {
	for i, m := range slices.Backward(object.Members) {
		if keyOf(m) == key {
			return i
		}
	}
	return -1
}

func findJSON(text string, at []string) (hujson.Value, error) {
	value, err := parseJSON(text)
	if err != nil {
		return value, err
	}
	for _, key := range at {
		object, ok := value.Value.(*hujson.Object)
		if !ok || index(object, key) < 0 {
			return value, errLayout
		}
		value = object.Members[index(object, key)].Value
	}
	return value, nil
}

func spanJSON(text string, at []string) (start, end int, err error) {
	value, err := findJSON(text, at)
	return value.StartOffset, value.EndOffset, err
}

func editJSON(text string, at []string, change func(jsonObject)) (string, error) {
	value, err := findJSON(text, at)
	object, ok := value.Value.(*hujson.Object)
	if err != nil || !ok {
		return "", errLayout
	}
	outer := indentAt(text, value.StartOffset)
	o := jsonObject{Object: object, newLine: lineEnd(text) + outer + "  ", step: "  "}
	if n := len(object.Members); n > 0 {
		inner := indentAt(text, object.Members[n-1].Name.StartOffset)
		o.newLine, o.step = lineEnd(text)+inner, cmp.Or(strings.TrimPrefix(inner, outer), o.step)
		o.oneLine = !bytes.Contains(object.Members[n-1].Name.BeforeExtra, []byte("\n"))
	} else if len(object.AfterExtra) == 0 {
		object.AfterExtra = []byte(lineEnd(text) + outer)
	}
	change(o)
	return text[:value.StartOffset] + string(hujson.Value{Value: object}.Pack()) + text[value.EndOffset:], nil
}

func setJSON(text string, at []string, m Member) (string, error) {
	return editJSON(text, at, func(o jsonObject) {
		if index(o.Object, m.Key) < 0 {
			o.add(m.Key)
		}
		member := &o.Members[index(o.Object, m.Key)]
		for _, comment := range jsonComments(hujson.Value{Value: member.Value.Value}) {
			member.Name.BeforeExtra = slices.Concat(member.Name.BeforeExtra, []byte(comment+o.newLine))
		}
		// A literal is packed as it is, whatever it holds.
		member.Value.Value = hujson.Literal(o.format(m.Value, o.newLine))
	})
}

// add appends a member. A comment after the last one stays on that one's line.
func (o jsonObject) add(key string) {
	member := hujson.ObjectMember{Name: hujson.Value{Value: hujson.Literal(inline(key, ""))}, Value: hujson.Value{BeforeExtra: []byte(" ")}}
	comments := strings.TrimRight(string(o.AfterExtra), " \t\r\n")
	o.AfterExtra = o.AfterExtra[len(comments):]
	member.Name.BeforeExtra = []byte(comments + o.newLine)
	if o.oneLine && comments == "" {
		member.Name.BeforeExtra = []byte(" ")
	}
	if n := len(o.Members); n > 0 && o.Members[n-1].Value.AfterExtra != nil {
		member.Value.AfterExtra = []byte{} // a trailing comma
	}
	o.Members = append(o.Members, member)
}

// format writes an object with a member on each line, unless the one that it joins has one line.
func (o jsonObject) format(value any, newLine string) string {
	members, _ := membersOf(value)
	if o.oneLine || len(members) == 0 {
		return inline(value, ": ")
	}
	lines := make([]string, len(members))
	for i, m := range members {
		lines[i] = newLine + o.step + inline(m.Key, "") + ": " + o.format(m.Value, newLine+o.step)
	}
	return "{" + strings.Join(lines, ",") + newLine + "}"
}

func removeJSON(text string, at []string, key string) (string, error) {
	return editJSON(text, at, func(o jsonObject) {
		for i := index(o.Object, key); i >= 0; i = index(o.Object, key) {
			o.remove(i)
		}
	})
}

// remove drops a member, and hands the comments before it and in it to what follows.
func (o jsonObject) remove(i int) {
	gone := o.Members[i]
	o.Members = slices.Delete(o.Members, i, i+1)
	next := &o.AfterExtra
	if i < len(o.Members) {
		next = &o.Members[i].Name.BeforeExtra
	} else if i > 0 && gone.Value.AfterExtra != nil && o.Members[i-1].Value.AfterExtra == nil {
		o.Members[i-1].Value.AfterExtra = []byte{} // the trailing comma
	}
	kept := strings.TrimRight(string(gone.Name.BeforeExtra), " \t\r\n")
	for _, comment := range slices.Concat(jsonComments(hujson.Value{Value: hujson.Literal("0"), AfterExtra: gone.Name.AfterExtra}), jsonComments(gone.Value)) {
		kept += o.newLine + comment
	}
	rest := strings.TrimLeft(string(*next), " \t")
	switch startsLine := strings.HasPrefix(rest, "\n") || strings.HasPrefix(rest, "\r"); {
	case kept == "" && rest == "" && i < len(o.Members):
		*next = gone.Name.BeforeExtra
	case kept == "" && len(o.Members) == 0 && strings.TrimSpace(rest) == "":
		*next = nil
	case startsLine || kept == "" && rest == "":
		*next = []byte(kept + string(*next))
	default:
		*next = []byte(kept + o.newLine + rest)
	}
}

// jsonComments returns the comments around a value and inside it.
func jsonComments(value hujson.Value) (comments []string) {
	add := func(extra hujson.Extra) {
		if text := strings.TrimSpace(string(extra)); text != "" {
			comments = append(comments, text)
		}
	}
	add(value.BeforeExtra)
	switch v := value.Value.(type) {
	case *hujson.Object:
		for _, m := range v.Members {
			comments = slices.Concat(comments, jsonComments(m.Name), jsonComments(m.Value))
		}
		add(v.AfterExtra)
	case *hujson.Array:
		for _, item := range v.Elements {
			comments = append(comments, jsonComments(item)...)
		}
		add(v.AfterExtra)
	}
	add(value.AfterExtra)
	return comments
}
