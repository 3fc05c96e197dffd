package rawjson

import (
	"bytes"
)

// longString is more than any key or keyword of MCP takes, however it is escaped.
const longString = 512

// smallText is quicker to read than to outline.
const smallText = 4 << 10

// Outline returns valid JSON with its long strings emptied, unless it is small as
// it is. Questions about a large result's structure are far quicker to ask of it.
func Outline(data []byte) []byte {
	if len(data) < smallText {
		return data
	}
	var o outliner
	for i := 0; ; {
		open := bytes.IndexByte(data[i:], '"')
		if open < 0 {
			break
		}
		start := i + open + 1
		end := closingQuote(data, start)
		if end < 0 {
			break
		}
		o.note(data, start, end)
		i = end + 1
	}
	return o.finish(data, 0, len(data))
}

// outliner makes the outline of one value, as its strings are found.
type outliner struct {
	text   []byte
	copied int // where in data the text has got to
}

// note takes the string whose content is data[start:end].
func (o *outliner) note(data []byte, start, end int) {
	if end-start > longString {
		o.text, o.copied = append(o.text, data[o.copied:start]...), end
	}
}

// finish returns the outline of the value data[start:end].
func (o *outliner) finish(data []byte, start, end int) []byte {
	if o.text == nil {
		return data[start:end:end]
	}
	return append(o.text, data[o.copied:end]...)
}

// closingQuote returns the index of the first quote from i on that is not escaped.
// There is an opening quote before i.
func closingQuote(data []byte, i int) int {
	for ; ; i++ {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 {
			return -1
		}
		i += n
		before := i - 1
		for data[before] == '\\' {
			before--
		}
		if (i-before)%2 == 1 {
			return i
		}
	}
}
