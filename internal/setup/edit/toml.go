package edit

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

var tomlSyntax = syntax{decode: decodeTOML, set: setTOML, remove: removeTOML}

func decodeTOML(text string) (any, error) {
	var top map[string]any
	err := toml.Unmarshal([]byte(text), &top)
	return plain(top), err
}

// tomlItem is a table's header, or a key with its value.
type tomlItem struct {
	// path is the whole one, from the top of the file.
	path []string
	// start and end enclose the item. The last part of its key is from keyStart to keyEnd.
	start, keyStart, keyEnd, end int
	header, inInlineTable        bool
	// comments are those inside the value.
	comments []string
}

func tomlItems(text string) (items []tomlItem) {
	var add func(n *unstable.Node, table []string, inInlineTable bool) []string
	add = func(n *unstable.Node, table []string, inInlineTable bool) []string {
		item := tomlItem{path: slices.Clone(table), start: -1, inInlineTable: inInlineTable, header: n.Kind != unstable.KeyValue}
		for keys := n.Key(); keys.Next(); {
			raw := keys.Node().Raw
			item.path = append(item.path, string(keys.Node().Data))
			item.keyStart, item.keyEnd = int(raw.Offset), int(raw.Offset+raw.Length)
			if item.start < 0 {
				item.start = item.keyStart
			}
		}
		if item.header {
			item.start, item.end = strings.LastIndexByte(text[:item.start], '['), item.keyEnd+strings.IndexByte(text[item.keyEnd:], ']')+1
			items = append(items, item)
			return item.path
		}
		item.end, item.comments = int(n.Raw.Offset+n.Raw.Length), tomlComments(n.Value())
		items = append(items, item)
		for children := n.Value().Children(); n.Value().Kind == unstable.InlineTable && children.Next(); {
			if children.Node().Kind == unstable.KeyValue {
				add(children.Node(), item.path, true)
			}
		}
		return table
	}
	var table []string
	p := unstable.Parser{KeepComments: true}
	for p.Reset([]byte(text)); p.NextExpression(); {
		switch n := p.Expression(); n.Kind {
		case unstable.KeyValue:
			add(n, table, false)
		case unstable.Table, unstable.ArrayTable:
			table = add(n, nil, false)
		}
	}
	return items
}

func tomlComments(n *unstable.Node) (comments []string) {
	if n.Kind == unstable.Comment {
		comments = append(comments, strings.TrimSpace(string(n.Data)))
	}
	for children := n.Children(); children.Next(); {
		comments = append(comments, tomlComments(children.Node())...)
	}
	return comments
}

// commentLines returns the comments inside an item, as lines to put before it.
func (item tomlItem) commentLines(text string) (lines string) {
	for _, comment := range item.comments {
		lines += comment + lineEnd(text) + indentAt(text, item.start)
	}
	return lines
}

func (item tomlItem) under(path []string) bool {
	return len(item.path) >= len(path) && slices.Equal(item.path[:len(path)], path)
}

func setTOML(text string, at []string, m Member) (string, error) {
	path, value := append(slices.Clone(at), m.Key), inline(m.Value, " = ")
	for _, item := range tomlItems(text) {
		if !item.header && slices.Equal(item.path, path) {
			old := strings.TrimLeft(text[item.keyEnd:item.end], " \t=")
			return text[:item.start] + item.commentLines(text) + text[item.start:item.end-len(old)] + value + text[item.end:], nil
		}
	}
	text, err := removeTOML(text, at, m.Key) // it may be a table
	if err != nil {
		return "", err
	}
	for _, last := range slices.Backward(tomlItems(text)) {
		if last.header || len(last.path) != len(path) || !last.under(at) {
			continue
		}
		// The new key is spelt as its neighbour is, with any dotted start.
		added := text[last.start:last.keyStart] + m.Key + " = " + value
		if last.inInlineTable {
			return text[:last.end] + ", " + added + text[last.end:], nil
		}
		stop := lineStop(text, last.end)
		return text[:stop] + lineEnd(text) + indentAt(text, last.start) + added + text[stop:], nil
	}
	return "", errLayout
}

func removeTOML(text string, at []string, key string) (string, error) {
	path := append(slices.Clone(at), key)
	var gone []tomlItem
	for _, item := range tomlItems(text) {
		if item.under(path) && (len(gone) == 0 || item.start >= gone[len(gone)-1].end) {
			gone = append(gone, item)
		}
	}
	for _, item := range slices.Backward(gone) {
		text = item.remove(text)
	}
	return text, nil
}

func (item tomlItem) remove(text string) string {
	before, comments := text[:item.start], item.commentLines(text)
	after := strings.TrimLeft(text[item.end:], " \t")
	if item.inInlineTable {
		if rest, ok := strings.CutPrefix(after, ","); ok {
			return before + comments + strings.TrimLeft(rest, " \t")
		}
		return strings.TrimSuffix(strings.TrimRight(before, " \t"), ",") + comments + text[item.end:]
	}
	text = before + comments + after
	if strings.HasPrefix(after, "#") {
		return text
	}
	offset := len(before) + len(comments)
	start := lineStart(text, offset)
	if eol := lineEnd(text); item.header && strings.HasSuffix(text[:start], eol+eol) {
		start -= len(eol) // the empty line that set the table apart
	}
	return removeLines(text, start, offset)
}
