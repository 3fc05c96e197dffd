package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// environment is made at the first condition, so that a process without rules never pays for it.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	open := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(append(stringFunctions(),
		cel.Variable(argsName, open),
		cel.Variable("tool", open), cel.Variable(toolName, cel.StringType), cel.Variable(toolAnnotations, open),
		cel.Variable("caller", open), cel.Variable(callerName, cel.StringType), cel.Variable(callerGroups, cel.ListType(cel.StringType)),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)...)
})

// condition is a rule's "when", compiled.
type condition struct {
	source string
	// metered counts its cost, which takes a third of its time. plain does not, and is nil if
	// the condition has a loop: without one, its work on a small call is small.
	metered, plain   cel.Program
	readsAnnotations bool
}

// compiled has recent conditions by their text, since those in a file's defaults are every server's.
var compiled struct {
	sync.Mutex
	bySource map[string]*condition
}

const maxCompiled = 512

// CheckCondition reports why a rule's "when" cannot be used. The error completes a sentence about it.
func CheckCondition(source string) error {
	_, err := compileCondition(source)
	return err
}

func compileCondition(source string) (*condition, error) {
	compiled.Lock()
	known := compiled.bySource[source]
	compiled.Unlock()
	if known != nil {
		return known, nil
	}
	c, err := newCondition(source)
	if err != nil {
		return nil, err
	}
	compiled.Lock()
	defer compiled.Unlock()
	if compiled.bySource == nil || len(compiled.bySource) >= maxCompiled {
		compiled.bySource = map[string]*condition{}
	}
	compiled.bySource[source] = c
	return c, nil
}

func newCondition(source string) (*condition, error) {
	if len(source) > MaxConditionBytes {
		return nil, fmt.Errorf("is longer than %d bytes", MaxConditionBytes)
	}
	env, err := environment()
	if err != nil {
		return nil, fmt.Errorf("cannot be compiled: %w", err)
	}
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, describeIssue(issues.Errors()[0], source)
	}
	if result := tree.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, fmt.Errorf("must be true or false, and is of type %s", result)
	}
	c := &condition{source: source}
	loops, err := c.inspect(tree.NativeRep())
	if err != nil {
		return nil, err
	}
	p := prices{patterns: map[string]uint64{}}
	c.metered, err = env.Program(tree, p.meter()...)
	if err == nil && !loops {
		c.plain, err = env.Program(tree, p.guardPatterns())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be compiled: %w", err)
	}
	return c, nil
}

func describeIssue(issue *cel.Error, source string) error {
	place := fmt.Sprint("column ", max(issue.Location.Column(), 0)+1)
	if strings.Contains(source, "\n") {
		place = fmt.Sprintf("its line %d, %s", max(issue.Location.Line(), 1), place)
	}
	message, _, _ := strings.Cut(issue.Message, " (in container")
	if strings.ContainsFunc(message, func(r rune) bool { return !strconv.IsPrint(r) }) { // such as a pasted no-break space
		message = strconv.Quote(message)
	}
	return fmt.Errorf("is not valid CEL at %s: %.200s", place, message)
}

// inspect notes what the condition needs, and refuses what the type checker lets through.
func (c *condition) inspect(tree *ast.AST) (loops bool, err error) {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.AllMatcher()) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			loops = true
		case ast.IdentKind:
			c.readsAnnotations = c.readsAnnotations || e.AsIdent() == toolAnnotations || e.AsIdent() == "tool"
		case ast.SelectKind:
			// A loop's variable of the same name has another type.
			operand := e.AsSelect().Operand()
			name, known := operand.AsIdent()+"."+e.AsSelect().FieldName(), []string{toolName, toolAnnotations, callerName, callerGroups}
			if (operand.AsIdent() == "tool" || operand.AsIdent() == "caller") && tree.GetType(operand.ID()).Kind() == types.MapKind && !slices.Contains(known, name) {
				return false, fmt.Errorf("reads %s, which is none of %s", name, strings.Join(known, ", "))
			}
		case ast.CallKind:
			if err := checkPattern(e.AsCall()); err != nil {
				return false, err
			}
		}
	}
	return loops, nil
}

func checkPattern(call ast.CallExpr) error {
	if call.FunctionName() != overloads.Matches {
		return nil
	}
	pattern, isLiteral := call.Args()[len(call.Args())-1].AsLiteral().(types.String)
	switch {
	case !isLiteral:
		return errors.New("must give matches its pattern as a string in quotes")
	case strings.Contains(string(pattern), "\b"): // it was meant as the edge of a word, and would match nothing
		return errors.New(`has a backspace in a pattern, which is what \b means in a string; write r'\bword\b', with each \ doubled in JSON`)
	}
	return nil
}

// holds evaluates the condition. Its error quotes nothing of the call.
func (c *condition) holds(e *evaluation) (bool, error) {
	if e.spent > maxCost {
		return false, errTooCostly
	}
	e.unknown = ""
	result, details, err := c.evaluate(e)
	if cost := details.ActualCost(); cost != nil {
		e.spent += *cost
	}
	holds, isBool := result.(types.Bool)
	switch {
	case e.doubt != nil:
		return false, e.doubt
	case err != nil && e.unknown != "":
		return false, unknownError{e.unknown}
	case err != nil:
		return false, c.explain(err)
	case !isBool:
		return false, errors.New("the rule's condition is neither true nor false for it")
	}
	return bool(holds), nil
}

func (c *condition) evaluate(e *evaluation) (ref.Val, *cel.EvalDetails, error) {
	switch small := len(e.call.Params)+len(e.call.Annotations) <= smallCallBytes; {
	case small && c.plain != nil:
		return c.plain.Eval(e)
	case small || c.plain != nil:
		return c.metered.Eval(e)
	case e.deadline.IsZero():
		e.deadline = time.Now().Add(maxLoopTime)
	}
	ctx, cancel := context.WithDeadline(context.Background(), e.deadline)
	defer cancel()
	return c.metered.ContextEval(ctx, e)
}

// explain rewords CEL's error, which may quote an argument, and has no type for most causes.
func (c *condition) explain(err error) error {
	key, missing := strings.CutPrefix(err.Error(), "no such key: ")
	switch {
	case isTooCostly(err):
		return errTooCostly
	case missing && strings.Contains(c.source, key):
		return fmt.Errorf("the rule reads the key %q, which is missing", key)
	case missing, strings.HasPrefix(err.Error(), "index out of bounds"):
		return errors.New("the rule reads a key or an item that is missing")
	case strings.HasPrefix(err.Error(), "no such overload"):
		return errors.New("a value is not of the type that the rule expects")
	}
	return errors.New("the rule's condition fails on one of its values")
}
