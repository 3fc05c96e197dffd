package rawjson

import "bytes"

// longString is more than any key or keyword of MCP takes, however it is escaped.
const longString = 512

// Outline returns valid JSON with its long strings emptied, or data itself if it
// has none. Questions about a large result's structure are far quicker to ask of it.
func Outline(data []byte) []byte {
	if len(data) < 8*longString {
		return data
	}
	var outline []byte
	copied := 0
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
		if end-start > longString {
			outline, copied = append(outline, data[copied:start]...), end
		}
		i = end + 1
	}
	if outline == nil {
		return data
	}
	return append(outline, data[copied:]...)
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
