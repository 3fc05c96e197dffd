package rules

import (
	"context"
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

const (
	// maxCost bounds one condition, and no other starts once a call's have spent as much. A
	// unit is one step of CEL, or bytesPerUnit of text.
	maxCost      = 1_000_000
	bytesPerUnit = 64
	// maxLoopTime stops loops over steps that take longer than they count for, such as
	// looking up a key of megabytes. A call of up to smallCallBytes has no such step.
	maxLoopTime    = 5 * time.Second
	smallCallBytes = 1 << 10
	// zoneCost is that of a function which reads a time zone's file.
	zoneCost = 500
)

var errTooCostly = errors.New("it is too large for the work that rules may do on one call")

func isTooCostly(err error) bool {
	return errors.Is(err, errTooCostly) || errors.Is(err, context.DeadlineExceeded) || errors.As(err, new(interpreter.EvalCancelledError))
}

// meter returns what bounds the work of one program.
func (p prices) meter() []cel.ProgramOption {
	return []cel.ProgramOption{
		cel.CostTracking(p), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(8), p.guardPatterns(),
		cel.CustomDecoratorV2(func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
			if _, builds := step.(interpreter.InterpretableConstructor); builds {
				return &pricedLiteral{step}, nil
			}
			return step, nil
		}),
	}
}

// prices charges a function by the sizes of its values. CEL's own prices go by static types,
// which arguments lack: joining two strings of a megabyte would cost it one unit.
type prices struct {
	// patterns has the number of instructions of each regular expression.
	patterns map[string]uint64
}

// CallCost implements [interpreter.ActualCostEstimator].
func (p prices) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	var cost uint64
	switch function {
	case overloads.Matches:
		pattern, _ := args[1].(types.String)
		cost = weight(args[0]) * p.patterns[string(pattern)]
	case overloads.StartsWith, overloads.EndsWith:
		cost = weight(args[1])
	default:
		for i, arg := range args {
			_, isMap := arg.(traits.Mapper)
			_, isList := arg.(traits.Lister)
			_, grows := arg.(traits.MutableLister) // a loop's result, whose items were paid for as they came
			untouched := grows || function == overloads.Size && (isMap || isList) || function == operators.In && i == 1 && isMap
			if !untouched {
				cost += weight(arg)
			}
		}
		if function == "split" {
			cost += weight(result)
		} else if len(args) == 2 && strings.HasPrefix(function, "get") {
			cost += zoneCost
		}
	}
	return &cost
}

// weight is the cost of going through all of a value. It stops counting soon after maxCost.
func weight(v ref.Val) uint64 {
	total := uint64(1)
	switch v := v.(type) {
	case types.String:
		total += uint64(len(v)) / bytesPerUnit
	case types.Bytes:
		total += uint64(len(v)) / bytesPerUnit
	case *object:
		total += uint64(v.bytes) / 8
	case *types.Optional:
		if v.HasValue() {
			total += weight(v.GetValue())
		}
	case traits.Iterable:
		m, isMap := v.(traits.Mapper)
		for items := v.Iterator(); total <= maxCost && items.HasNext() == types.True; {
			item := items.Next()
			total += weight(item)
			if isMap {
				total += weight(m.Get(item))
			}
		}
	}
	return total
}

func (p prices) guardPatterns() cel.ProgramOption {
	return cel.OptimizeRegex(&interpreter.RegexOptimization{Function: overloads.Matches, RegexIndex: 1, Factory: p.compilePattern})
}

// compilePattern makes a matches that declines a text which it could not pay for. CEL counts a
// cost only after the work, and this is the one function whose work is more than linear.
func (p prices) compilePattern(call interpreter.InterpretableCall, pattern string) (interpreter.InterpretableCall, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	parsed, _ := syntax.Parse(pattern, syntax.Perl) // it has just compiled
	program, _ := syntax.Compile(parsed.Simplify())
	size := uint64(len(program.Inst))
	p.patterns[pattern] = size
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, isString := args[0].(types.String)
		switch {
		case !isString:
			return types.NoSuchOverloadErr()
		case weight(text)*size > maxCost:
			return types.WrapErr(errTooCostly)
		}
		return types.Bool(compiled.MatchString(string(text)))
	}), nil
}

// pricedLiteral charges a list or a map for what it holds. At a flat price, each
// .map(x, [x, x]) would double the work of a later comparison.
type pricedLiteral struct{ interpreter.InterpretableV2 }

func (l *pricedLiteral) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := l.InterpretableV2.Exec(frame)
	if costs := frame.CostTracker(); costs != nil {
		costs.EvalUnary(frame, l.ID(), l, value, value)
	}
	return value
}

func (l *pricedLiteral) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, l.Exec)
}

func (*pricedLiteral) Function() string   { return "literal" }
func (*pricedLiteral) OverloadID() string { return "" }
