package rules

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// stringFunctions are those of CEL's strings extension whose results are no larger than their
// input. With its replace or join, one step could take gigabytes before its cost is counted.
func stringFunctions() []cel.EnvOption {
	return []cel.EnvOption{
		stringMethod("lowerAscii", func(s string) string { return shiftASCII(s, 'A', 'a') }),
		stringMethod("upperAscii", func(s string) string { return shiftASCII(s, 'a', 'A') }),
		stringMethod("trim", strings.TrimSpace),
		cel.Function("split", cel.MemberOverload("string_split", []*cel.Type{cel.StringType, cel.StringType}, cel.ListType(cel.StringType), cel.BinaryBinding(split))),
	}
}

func stringMethod(name string, apply func(string) string) cel.EnvOption {
	return cel.Function(name, cel.MemberOverload("string_"+name, []*cel.Type{cel.StringType}, cel.StringType,
		cel.UnaryBinding(func(s ref.Val) ref.Val { return types.String(apply(string(s.(types.String)))) })))
}

// shiftASCII moves the letters of one case to the other. Each case is named by its first letter.
func shiftASCII(s string, from, to byte) string {
	text := []byte(s)
	for i, c := range text {
		if c-from < 26 {
			text[i] = c - from + to
		}
	}
	return string(text)
}

func split(text, separator ref.Val) ref.Val {
	parts := strings.SplitN(string(text.(types.String)), string(separator.(types.String)), maxValues+1)
	if len(parts) > maxValues {
		return types.WrapErr(errTooCostly)
	}
	return types.NewStringList(types.DefaultTypeAdapter, parts)
}
