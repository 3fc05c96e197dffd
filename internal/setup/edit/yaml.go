package edit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var yamlSyntax = syntax{decode: decodeYAML, set: setYAML, remove: removeYAML}

func decodeYAML(text string) (any, error) {
	var top any
	err := yaml.Unmarshal([]byte(text), &top)
	return plain(top), err
}

// yamlMember is a key of a block mapping with its value, which ends where a line does.
type yamlMember struct {
	key        string
	start, end int
	// newLine starts a line at the key's indentation.
	newLine  string
	comments []string
}

// yamlMembers returns the members of the mapping at a path. The parser gives only where
// a key starts, so its value is taken to be the lines that are indented under it.
func yamlMembers(text string, at []string) ([]yamlMember, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil || len(doc.Content) == 0 {
		return nil, errLayout
	}
	n := doc.Content[0]
	for _, key := range at {
		n = yamlChild(n, key)
	}
	if n.Kind != yaml.MappingNode || n.Style&yaml.FlowStyle != 0 {
		return nil, errLayout
	}
	lines := strings.SplitAfter(text, "\n")
	var members []yamlMember
	for pair := range slices.Chunk(n.Content, 2) {
		key, indent := pair[0], pair[0].Column-1
		if key.Line > len(lines) || indent > len(lines[key.Line-1]) {
			return nil, errLayout
		}
		offset := len(strings.Join(lines[:key.Line-1], ""))
		m := yamlMember{key: key.Value, start: offset + indent, end: lineStop(text, offset), newLine: lineEnd(text) + strings.Repeat(" ", indent)}
		offset += len(lines[key.Line-1])
		for _, line := range lines[key.Line:] {
			content := strings.TrimSpace(line)
			if depth := len(line) - len(strings.TrimLeft(line, " ")); content != "" && content[0] != '#' {
				if depth < indent || depth == indent && content[0] != '-' {
					break
				}
				m.end = lineStop(text, offset)
			}
			offset += len(line)
		}
		m.comments = slices.DeleteFunc(append(yamlComments(key), yamlComments(pair[1])...), func(comment string) bool {
			return !strings.Contains(text[m.start:m.end], comment)
		})
		members = append(members, m)
	}
	return members, nil
}

// yamlChild returns a mapping's value, or a list's item of that name, or else an empty node.
func yamlChild(n *yaml.Node, key string) *yaml.Node {
	for i, child := range n.Content {
		if n.Kind == yaml.SequenceNode && yamlChild(child, "name").Value == key {
			return child
		}
		if n.Kind == yaml.MappingNode && i%2 == 0 && child.Value == key {
			return n.Content[i+1]
		}
	}
	return new(yaml.Node)
}

func yamlComments(n *yaml.Node) (comments []string) {
	for line := range strings.Lines(n.HeadComment + "\n" + n.LineComment + "\n" + n.FootComment) {
		if comment := strings.TrimSpace(line); comment != "" {
			comments = append(comments, comment)
		}
	}
	for _, child := range n.Content {
		comments = append(comments, yamlComments(child)...)
	}
	return comments
}

func setYAML(text string, at []string, m Member) (string, error) {
	members, err := yamlMembers(text, at)
	if err != nil {
		return "", err
	}
	line := m.Key + ": " + inline(m.Value, ": ")
	for _, old := range members {
		if old.key == m.Key {
			return text[:old.start] + strings.Join(append(old.comments, line), old.newLine) + text[old.end:], nil
		}
	}
	last := members[len(members)-1]
	return text[:last.end] + last.newLine + line + text[last.end:], nil
}

func removeYAML(text string, at []string, key string) (string, error) {
	members, err := yamlMembers(text, at)
	i := slices.IndexFunc(members, func(m yamlMember) bool { return m.key == key })
	if err != nil || i < 0 {
		return "", errLayout
	}
	gone, start := members[i], lineStart(text, members[i].start)
	// What is before the key can only be the dash of a list's item, which must stay.
	if len(gone.comments) > 0 || strings.TrimSpace(text[start:gone.start]) != "" {
		return text[:gone.start] + strings.Join(gone.comments, gone.newLine) + text[gone.end:], nil
	}
	return removeLines(text, start, gone.end), nil
}
