package rules

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// The variables. Those with a dot are declared by their whole names, which gives each its type.
const (
	argsName        = "args"
	toolName        = "tool.name"
	toolAnnotations = "tool.annotations"
	callerName      = "caller.name"
	callerGroups    = "caller.groups"
)

var (
	errNoObject       = errors.New("its arguments are not an object")
	errBadAnnotations = errors.New("the annotations of its tool are malformed")
)

// unknownError names the variable of a past call that was not recorded.
type unknownError struct{ variable string }

func (e unknownError) Error() string { return "it reads " + e.variable + ", which is not known" }

// evaluation is one call on its way through the rules. It gives CEL its variables.
type evaluation struct {
	call              Call
	args, annotations ref.Val // nil until they are read
	// doubt is set once a condition has used what a server could read differently. An error
	// value would not do, since CEL's operators can drop one.
	doubt error
	// unknown names a variable that the present condition asked for in vain.
	unknown string

	spent    uint64    // by the conditions so far
	deadline time.Time // set by the first that has a loop
}

// readArguments reads all of the params, since what is beside the arguments could be taken for them.
func (e *evaluation) readArguments() error {
	if e.args != nil || e.call.Unknown.Arguments {
		return nil
	}
	value, err := readJSON(e.call.Params, &e.doubt)
	if err != nil {
		return err
	}
	params, isObject := value.(*object)
	if !isObject {
		return errNoObject
	}
	args, found := params.Find(types.String("arguments"))
	if !found || args == types.NullValue {
		args = &object{}
	}
	if _, isObject := args.(*object); !isObject {
		return errNoObject
	}
	e.args = args
	return e.doubt
}

func (e *evaluation) readAnnotations() ref.Val {
	if e.annotations == nil {
		value, err := readJSON(rawjson.Bytes(cmp.Or(e.call.Annotations, "{}")), &e.doubt)
		if err != nil {
			value, e.doubt = &object{}, errBadAnnotations
		}
		e.annotations = value
	}
	return e.annotations
}

// ResolveName implements [interpreter.Activation].
func (e *evaluation) ResolveName(name string) (any, bool) {
	switch unknown := e.call.Unknown; {
	case name == argsName && unknown.Arguments, name == toolAnnotations && unknown.Annotations, name == callerGroups && unknown.Groups:
		e.unknown = name
		return types.NewErr("not known"), true
	case name == argsName:
		return e.args, true
	case name == toolName:
		return types.String(e.call.Tool), true
	case name == toolAnnotations:
		return e.readAnnotations(), true
	case name == callerName:
		return types.String(e.call.Caller), true
	case name == callerGroups:
		return types.NewStringList(types.DefaultTypeAdapter, e.call.Groups), true
	case name == "tool":
		return e.whole(toolName, toolAnnotations), true
	case name == "caller":
		return e.whole(callerName, callerGroups), true
	}
	return nil, false
}

// whole returns variables as one map, for a condition such as has(tool.annotations).
func (e *evaluation) whole(names ...string) map[string]any {
	fields := map[string]any{}
	for _, name := range names {
		_, field, _ := strings.Cut(name, ".")
		fields[field], _ = e.ResolveName(name)
	}
	return fields
}

// Parent implements [interpreter.Activation].
func (e *evaluation) Parent() interpreter.Activation { return nil }
