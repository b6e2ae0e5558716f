package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
)

// The search for the origin of a NaN or an infinity gives each element a blame, which is an I32. An element that is
// not finite takes the greatest blame among those that it was computed from, or else blames its own operation.
// So a value that nothing picks blames nobody, and the greatest blame among the results is the answer.
const (
	blameless  = 0
	maskBelow  = 1       // a -Inf that is meant
	maskAbove  = 2       // a +Inf that is meant
	firstBlame = 1 << 29 // of the first suspect; later ones count down, one for each of notFiniteKinds
	directly   = 1 << 30 // added until the value has passed through a gradient
)

var notFiniteKinds = [...]string{"NaN", "+Inf", "-Inf"}

// blamed is a value in the search.
type blamed struct {
	value *ir.Node
	blame *ir.Node // nil if all is blameless
	parts []blamed // of a tuple, in place of the others
}

// suspect is one run of an operation, or a value that came in.
type suspect struct {
	source *fault.Source
	input  string // what came in, or ""
	within string // the steps of the loops around it
}

type search struct {
	ctx      context.Context
	options  Options
	suspects []suspect
	within   string
	reduced  map[*fault.Source]int32 // the greatest blame that an operation's reduction met
}

// searchFailure carries an error out of a search.
type searchFailure struct{ error }

func (s *search) must(err error) {
	if err != nil {
		panic(searchFailure{err})
	}
}

// findOrigin runs a snapshot, whose Params stand for args, and returns a fault for the first
// NaN or infinity that reaches its outputs. It returns nil if they have only those of masks.
func findOrigin(ctx context.Context, snapshot *ir.Snapshot, args []*ir.Node, names []string, o Options) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case searchFailure:
			err = r.error
		case *fault.Fault:
			err = r
		default:
			panic(r)
		}
	}()
	o.Device = device.Anywhere
	s := &search{ctx: ctx, options: o, reduced: map[*fault.Source]int32{}}
	var worst int32
	for _, output := range s.snapshot(snapshot, args, names) {
		if output.blame != nil {
			worst = max(worst, s.greatest(output.blame))
		}
	}
	switch worst {
	case blameless:
		return fault.New(fault.ErrValue, "a result is not finite, though it is when each operation runs by itself; "+
			"a sum may overflow in only some orders")
	case maskBelow, maskAbove:
		return nil
	}
	return s.accuse(worst)
}

func (s *search) accuse(blame int32) error {
	number := firstBlame - int(blame&^directly)
	culprit, kind := s.suspects[number/len(notFiniteKinds)], notFiniteKinds[number%len(notFiniteKinds)]
	if culprit.input != "" {
		return fault.New(fault.ErrValue, "%s came in with %s", kind, culprit.input)
	}
	message := "gave " + kind
	if isDerivative(culprit.source) {
		message = "the gradient of this line " + message
	}
	message += culprit.within
	if blame&directly == 0 && !isDerivative(culprit.source) {
		message += ", which reached the results only through a gradient"
	}
	return &fault.Fault{Kind: fault.ErrValue, Message: message, Source: culprit.source}
}

func isDerivative(source *fault.Source) bool {
	return source != nil && (strings.HasPrefix(source.Op, "Grad(") || strings.HasPrefix(source.Op, "JVP("))
}

func (s *search) greatest(x *ir.Node) int32 {
	most, err := greatest(s.ctx, x)
	s.must(err)
	return most
}

func (s *search) snapshot(snapshot *ir.Snapshot, args []*ir.Node, names []string) []blamed {
	values, lastUse := make([]blamed, len(snapshot.Entries)), make([]int, len(snapshot.Entries))
	for i, entry := range snapshot.Entries { // what came in is earlier than any operation
		for _, input := range entry.Inputs {
			lastUse[input] = i
		}
		if entry.Op == ir.Param {
			values[i] = s.cameIn(args[entry.ParamIndex()], names[entry.ParamIndex()])
		} else if entry.Buffer != nil {
			entry.Buffer.Retain()
			value := ir.NewPlacedData(entry.DType, entry.Dims, entry.Buffer)
			values[i] = s.cameIn(value, describeStored(entry.Node))
		}
	}
	for _, output := range snapshot.Outputs {
		lastUse[output] = len(values)
	}
	for i, entry := range snapshot.Entries {
		if values[i].value == nil {
			values[i] = s.apply(entry.Node, ir.Pick(values, entry.Inputs))
		}
		for _, input := range entry.Inputs {
			if lastUse[input] == i {
				values[input] = blamed{}
			}
		}
	}
	return ir.Pick(values, snapshot.Outputs)
}

func describeStored(n *ir.Node) string {
	text := fmt.Sprintf("a tensor %v that already had its values", n.Type())
	if n.Source != nil && n.Source.Line != 0 {
		text += fmt.Sprintf(", from %s at %v", n.Source.Op, n.Source.Line)
	}
	return text
}

// cameIn takes a -Inf for a mask's.
func (s *search) cameIn(value *ir.Node, name string) blamed {
	if s.isFinite(value) {
		return blamed{value: value}
	}
	return s.blame(value, blameOf(value, maskBelow), suspect{input: name})
}

func blameOf(value *ir.Node, blame int) *ir.Node {
	return ir.NewConst(dtype.I32, value.Dims, dtype.Int(int64(blame)))
}

func (s *search) isFinite(value *ir.Node) bool {
	bad, err := anyNotFinite(s.ctx, []*ir.Node{value})
	s.must(err)
	return !bad
}

// apply runs one operation.
func (s *search) apply(n *ir.Node, args []blamed) blamed {
	switch {
	case n.Op == ir.Result:
		return args[0].parts[n.ResultNumber()]
	case n.Op == ir.Barrier:
		return args[len(args)-1]
	case n.Effect() != nil:
		done := ir.NewConst(dtype.Bool, n.Results[0].Dims, dtype.Int(0))
		return blamed{parts: []blamed{{value: done}}}
	case n.Op.IsCall():
		call := n.Relabel(func(own *fault.Source) *fault.Source { return cmp.Or(own, n.Source) })
		return blamed{parts: s.call(call.Bodies[0], args)}
	case n.Op.IsControl():
		return blamed{parts: s.control(n, args)}
	}
	args = onOnePlace(args)
	values := ir.NewResults(n.Def, valuesOf(args)...)
	if n.Op.Class() == ir.View || n.Op == ir.Transfer || n.Op == ir.Concat { // these only move elements
		return blamed{value: values[0], blame: movedBlame(n, args)}
	}
	for _, value := range values {
		ir.Stamp(value, n.Source)
	}
	if n.Op != ir.Dequantize && n.Op.Class() != ir.Leaf { // which would be large, and cost little to repeat
		s.must(Eval(s.ctx, values, s.options))
	}
	parts := make([]blamed, len(values))
	for i, value := range values {
		parts[i] = blamed{value: value}
		if !s.isFinite(value) {
			parts[i] = s.blame(value, s.inherited(n, value, args), suspect{source: n.Source, within: s.within})
		}
	}
	if n.IsTuple() {
		return blamed{parts: parts}
	}
	return parts[0]
}

// onOnePlace copies to a device what a compiled function would have copied there.
func onOnePlace(args []blamed) []blamed {
	var place device.ID
	for _, arg := range args {
		place = max(place, arg.value.Place())
	}
	move := func(n *ir.Node) *ir.Node {
		if n == nil || !place.Remote() || n.Place() != device.Host {
			return n
		}
		return ir.NewTransfer(n, place, 0)
	}
	moved := make([]blamed, len(args))
	for i, arg := range args {
		moved[i] = blamed{value: move(arg.value), blame: move(arg.blame)}
	}
	return moved
}

func valuesOf(all []blamed) (values []*ir.Node) {
	for _, each := range all {
		values = append(values, each.value)
	}
	return values
}

func (b blamed) blameOrNone() *ir.Node { return cmp.Or(b.blame, blameOf(b.value, blameless)) }

func anyBlamed(all []blamed) bool {
	return slices.ContainsFunc(all, func(each blamed) bool { return each.blame != nil })
}

// movedBlame applies to the blame an operation that moves the elements of its float arguments.
func movedBlame(n *ir.Node, args []blamed) *ir.Node {
	if !anyBlamed(args) || n.Count() == 0 {
		return nil
	}
	moved := valuesOf(args)
	for i, arg := range args {
		if arg.value.DType == n.DType {
			moved[i] = arg.blameOrNone()
		}
	}
	def := n.Def
	def.DType = dtype.I32
	return ir.New(def, moved...)
}

// inherited returns the greatest blame among the elements that each of value's was computed from.
// Where it does not know which those are, it takes all.
func (s *search) inherited(n, value *ir.Node, args []blamed) *ir.Node {
	most := blameOf(value, blameless)
	switch {
	case n.Op == ir.Const || n.Op == ir.Scalar:
		return blameOf(value, maskAbove)
	case n.Op == ir.Select:
		return ir.NewSelect(args[0].value, args[1].blameOrNone(), args[2].blameOrNone())
	case n.Op == ir.Log && args[0].blame == nil:
		return blameOf(value, int(s.reduced[n.Source])) // in LogSumExp, the logarithm of 0 stands for a row of -Inf
	case n.Op == ir.Reduce && args[0].blame != nil:
		_, axes := n.Reduction()
		s.reduced[n.Source] = s.greatest(args[0].blame)
		return ir.NewReduce(ir.Max, args[0].blame, axes...)
	case slices.Contains([]ir.Op{ir.Softmax, ir.LogSoftmax, ir.LayerNorm, ir.RMSNorm}, n.Op) && args[0].blame != nil:
		return ir.Restore(ir.NewReduce(ir.Max, args[0].blame, n.Axis()), n.Dims, n.Axis())
	}
	for i, arg := range args {
		switch {
		case arg.blame == nil:
		case n.Op.Class() == ir.Elementwise:
			most = ir.Apply(ir.Max, most, arg.blame)
		case n.Op == ir.Dot:
			most = ir.Apply(ir.Max, most, productBlame(n, i, arg.blame))
		default:
			most = ir.Apply(ir.Max, most, blameOf(value, int(s.greatest(arg.blame))))
		}
	}
	return most
}

// productBlame spreads the blame of a row of one operand of a Dot over the results that the row is a part of.
func productBlame(n *ir.Node, operand int, blame *ir.Node) *ir.Node {
	rows, batch := ir.NewReduce(ir.Max, blame, blame.Rank()-1), n.BatchAxes()
	axes := ir.Span(0, rows.Rank())
	if operand == 1 {
		axes = append(axes[:batch], ir.Span(n.Rank()-(rows.Rank()-batch), n.Rank())...)
	}
	return ir.NewBroadcast(rows, n.Dims, axes)
}

// blame returns a value that is not finite with its blame. A mask stays one until it turns into NaN or changes sign.
func (s *search) blame(value, inherited *ir.Node, who suspect) blamed {
	own := firstBlame - len(notFiniteKinds)*len(s.suspects) + directly
	s.suspects = append(s.suspects, who)
	x := asReal(value)
	number := func(blame int) *ir.Node { return blameOf(value, blame) }
	exceeds := func(blame int) *ir.Node { return ir.Apply(ir.Less, number(blame), inherited) }
	above := ir.NewSelect(exceeds(maskBelow), number(maskAbove), number(own-1))
	below := ir.NewSelect(exceeds(blameless), number(maskBelow), number(own-2))
	blame := ir.NewSelect(isNaN(x), number(own), ir.NewSelect(ir.ApplyConst(ir.Equal, x, math.Inf(1)), above, below))
	blame = ir.NewSelect(exceeds(maskAbove), inherited, blame)
	if isDerivative(who.source) {
		blame = ir.Apply(ir.And, blame, number(directly-1))
	}
	blame = ir.NewSelect(notFinite(x), blame, number(blameless))
	s.must(Eval(s.ctx, []*ir.Node{blame}, s.options))
	return blamed{value: value, blame: blame}
}
