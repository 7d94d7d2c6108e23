package policy

import (
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// CEL's own cost limit charges for a call after it has run, which for one regex on a long header can be
// many seconds, and its bookkeeping costs more than most expressions. So an expression pays beforehand, from
// the request's budget: for its own size, for each turn of a loop, and for each value that it hands to a function.

const (
	nodeSteps = 10
	// timeZoneSteps is for getHours("Europe/Berlin") and the like, which read the zone's file.
	timeZoneSteps = 5000

	// No source can spell these two.
	meterFunction = "@meter"
	checkVariable = "@check"
)

// meterer puts meters into a checked expression.
type meterer struct {
	checked *ast.AST
	factory ast.ExprFactory
	regexes map[string]*regex // by their patterns
	meters  map[int64]meter
	nextID  int64
}

func newMeterer(checked *ast.AST, regexes map[string]*regex) *meterer {
	m := &meterer{checked, ast.NewExprFactory(), regexes, map[int64]meter{}, ast.MaxID(checked) + 1}
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.CallKind {
			m.meterCall(e)
		} else if e.Kind() == ast.ComprehensionKind {
			m.meterLoop(e)
		}
	}))
	return m
}

// stepsOf returns what evaluating each part of e once costs, apart from the size of its values.
func stepsOf(e ast.Expr) (steps int) {
	ast.PostOrderVisit(e, ast.NewExprVisitor(func(e ast.Expr) {
		switch {
		case e.Kind() == ast.LiteralKind:
			steps += 1 + sizeOf(e.AsLiteral())/bytesPerStep
		case e.Kind() == ast.CallKind && strings.HasPrefix(e.AsCall().FunctionName(), "get") && len(e.AsCall().Args()) > 0:
			steps += timeZoneSteps
		default:
			steps += nodeSteps
		}
	}))
	return steps
}

func (m *meterer) wrap(e ast.Expr, with meter) ast.Expr {
	m.nextID++
	m.meters[m.nextID] = with
	return m.factory.NewCall(m.nextID, meterFunction, e)
}

func (m *meterer) meterLoop(e ast.Expr) {
	loop := e.AsComprehension()
	e.SetKindCase(m.factory.NewComprehension(e.ID(), m.operand(loop.IterRange(), meter{}), loop.IterVar(), loop.AccuVar(), loop.AccuInit(),
		m.wrap(loop.LoopCondition(), meter{steps: nodeSteps + stepsOf(loop.LoopStep())}), loop.LoopStep(), loop.Result()))
}

func (m *meterer) meterCall(e ast.Expr) {
	call := e.AsCall()
	function, operands := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	for i, operand := range operands {
		switch function {
		case operators.Conditional, operators.LogicalAnd, operators.LogicalOr, overloads.Matches:
		case operators.Index:
			if i > 0 {
				operands[i] = m.operand(operand, meter{inBulk: true})
			}
		case operators.In:
			operands[i] = m.operand(operand, meter{intoLists: true, intoMaps: i == 0, inBulk: true})
		case operators.Equals, operators.NotEquals, overloads.StartsWith, overloads.EndsWith:
			operands[i] = m.operand(operand, meter{intoLists: true, intoMaps: true, inBulk: true})
		case "format":
			operands[i] = m.operand(operand, meter{intoLists: true, intoMaps: true})
		case overloads.Contains, "indexOf", "lastIndexOf", "replace", "split", "join":
			operands[i] = m.wrap(operand, meter{intoLists: true, timesFirst: i > 0, inBulk: function == overloads.Contains})
		default:
			operands[i] = m.operand(operand, meter{})
		}
	}
	if call.IsMemberFunction() {
		e.SetKindCase(m.factory.NewMemberCall(e.ID(), function, operands[0], operands[1:]...))
	} else {
		e.SetKindCase(m.factory.NewCall(e.ID(), function, operands...))
	}
}

// operand meters a value unless its size is known. Constants must stay bare for CEL to fold them.
func (m *meterer) operand(e ast.Expr, with meter) ast.Expr {
	switch m.checked.GetType(e.ID()).Kind() {
	case types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind, types.DurationKind, types.TimestampKind:
		return e
	}
	isAccumulator := e.Kind() == ast.IdentKind && strings.HasPrefix(e.AsIdent(), "@") // it grows in place
	if isAccumulator || isConstant(e) {
		return e
	}
	return m.wrap(e, with)
}

func isConstant(e ast.Expr) bool {
	constant := true
	ast.PostOrderVisit(e, ast.NewExprVisitor(func(e ast.Expr) {
		constant = constant && (e.Kind() == ast.LiteralKind || e.Kind() == ast.ListKind || e.Kind() == ast.MapKind)
	}))
	return constant
}

// decorate gives the meters, and matches(), their meaning.
func (m *meterer) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := node.(interpreter.InterpretableCall)
	switch {
	case ok && call.Function() == meterFunction:
		return &meteredNode{call.Args()[0], m.meters[call.ID()].pay}, nil
	case ok && call.Function() == overloads.Matches:
		pattern := call.Args()[1].(interpreter.InterpretableConst).Value().(types.String) // the compiler has seen to that
		return &meteredNode{call.Args()[0], m.regexes[string(pattern)].call}, nil
	}
	return node, nil
}

// meteredNode is a part of a program that needs the check.
type meteredNode struct {
	operand interpreter.InterpretableV2
	exec    func(c *Check, operand interpreter.InterpretableV2, frame *interpreter.ExecutionFrame) ref.Val
}

func (n *meteredNode) ID() int64 { return n.operand.ID() }

func (n *meteredNode) Eval(a interpreter.Activation) ref.Val { return n.Exec(interpreter.AsFrame(a)) }

func (n *meteredNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	found, _ := frame.ResolveName(checkVariable)
	c := found.(*Check) // every activation is a check
	result := n.exec(c, n.operand, frame)
	if c.overspent() {
		// This is how CEL itself ends an evaluation. An error would be a value, and loops would go on.
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded})
	}
	return result
}

func (r *regex) call(c *Check, operand interpreter.InterpretableV2, frame *interpreter.ExecutionFrame) ref.Val {
	value := operand.Exec(frame)
	if text, ok := value.(types.String); ok {
		return types.Bool(r.matches(c, string(text)))
	}
	return types.MaybeNoSuchOverloadErr(value)
}

// meter says what a value costs to whoever takes it.
type meter struct {
	steps int
	// intoLists and intoMaps say that the taker looks at what is in them.
	intoLists, intoMaps bool
	// timesFirst says that it may go through this value once for each byte of its first operand.
	timesFirst bool
	// inBulk says that it only compares or hashes text.
	inBulk bool
}

func (m meter) pay(c *Check, operand interpreter.InterpretableV2, frame *interpreter.ExecutionFrame) ref.Val {
	first := c.readings.operandSize
	value := operand.Exec(frame)
	before := c.account().steps
	m.weigh(c, value)
	if c.readings.operandSize = c.account().steps - before; m.timesFirst {
		c.spend(first * c.readings.operandSize)
		c.readings.operandSize = first // for a third operand
	}
	c.spend(m.steps)
	return value
}

func (m meter) weigh(c *Check, value ref.Val) {
	switch value := value.(type) {
	case repeatable: // it pays for each look-up
	case traits.Lister:
		if c.spend(sizeOf(value)*nodeSteps) && m.intoLists {
			for items := value.Iterator(); items.HasNext() == types.True && !c.overspent(); {
				meter{intoLists: true, intoMaps: true, inBulk: m.inBulk}.weigh(c, items.Next())
			}
		}
	case traits.Mapper:
		if c.spend(sizeOf(value)*nodeSteps) && m.intoMaps {
			for keys := value.Iterator(); keys.HasNext() == types.True && !c.overspent(); {
				key := keys.Next()
				m.weigh(c, key)
				m.weigh(c, value.Get(key))
			}
		}
	default:
		size := sizeOf(value)
		if m.inBulk {
			size /= bytesPerStep
		}
		c.spend(size)
	}
}

// sizeOf counts bytes, or items.
func sizeOf(value ref.Val) int {
	switch value := value.(type) {
	case types.String:
		return len(value)
	case traits.Sizer:
		size, _ := value.Size().(types.Int)
		return int(size)
	}
	return 0
}
