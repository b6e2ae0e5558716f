package ir

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
)

// AttentionArgs are the operands of attention, as nodes or as whatever stands for
// them in a later stage. Those after Scale may be absent.
type AttentionArgs[T any] struct {
	Q          T // [batch..., query, feature]
	K          T // [batch..., key, feature]
	V          T // [batch..., key, value]
	Scale      T // rank 0
	Bias       T // [batch..., query, key]
	Mask       T // [batch..., query, key], Bool
	QueryStart T // [batch...], I64: query i sees keys up to QueryStart+i
	KeyLength  T // [batch...], I64: only this many keys are visible
	Filler     T // rank 0: the score, before the bias, where Mask is false. The key is then not hidden

	// These come together, and in place of QueryStart and KeyLength. A query sees the keys from its KeyFrom
	// and before its KeyTo, which may be any numbers.
	KeyFrom, KeyTo T // [batch..., query], I64

	// Pages lists the pages that hold the keys, each in range: see NewCheckIndex.
	// K and V then have an axis of pages before that of the keys in one.
	Pages T // [batch..., entry], I64

	Softcap float64 // if not 0, a scaled score x becomes Softcap*tanh(x/Softcap)
}

func (a *AttentionArgs[T]) fields() []*T {
	return []*T{
		&a.Q, &a.K, &a.V, &a.Scale, &a.Bias, &a.Mask, &a.QueryStart, &a.KeyLength, &a.Filler,
		&a.KeyFrom, &a.KeyTo, &a.Pages,
	}
}

// AttentionAttrs belongs to an Attention or an AttentionGrad.
type AttentionAttrs struct {
	Present uint16 // a bit for each operand in AttentionArgs, in order
	Form    AttentionForm
	Softcap float64

	Queries, Keys Length // see NoteLengths
}

func (a AttentionAttrs) appendKey(key []byte) []byte {
	key = appendNumbers(key, int(a.Present), int(a.Form), int(a.Queries), int(a.Keys))
	return binary.LittleEndian.AppendUint64(key, math.Float64bits(a.Softcap))
}

// UnpackAttention names the values that stand for an Attention node's arguments.
func UnpackAttention[T any](d *Def, args []T) (a AttentionArgs[T]) {
	attrs := d.Attrs.(AttentionAttrs)
	a.Softcap = attrs.Softcap
	for i, field := range a.fields() {
		if attrs.Present>>i&1 != 0 {
			*field, args = args[0], args[1:]
		}
	}
	return a
}

// AttentionForm says what attention makes of masks and NaN. Each has the results of one way to write it.
type AttentionForm int

// The forms.
const (
	SelectingMasks AttentionForm = iota // a hidden key never reaches the result, and a query that sees none gives 0
	PlainSoftmax                        // Dot(Softmax(scores), v). Nothing is hidden, so a Mask comes with a Filler
	GuardedSoftmax                      // the same, but weights that are NaN count as 0
)

// AttentionForm returns an argument of NewAttention.
//
//go:noinline
func (d *Def) AttentionForm() AttentionForm { return d.Attrs.(AttentionAttrs).Form }

// EmptyRowValue returns what an Attention node gives for a query whose scores are all hidden or -Inf.
func (d *Def) EmptyRowValue() float64 {
	if d.AttentionForm() == PlainSoftmax {
		return math.NaN()
	}
	return 0
}

// NewAttention returns [batch..., query, value].
func NewAttention(a AttentionArgs[*Node], form AttentionForm) *Node {
	last := a.Q.Rank() - 1
	rank := last + 1 // of K and V
	if a.Pages != nil {
		require(a.Pages.Rank() == last, Attention, "bad pages")
		rank++
	}
	require(last >= 1 && a.K.Rank() == rank && a.V.Rank() == rank, Attention, "ranks differ")
	dt, batch := a.Q.DType, a.Q.Dims[:last-1]
	require(dt == dtype.F32 || dt == dtype.F64, Attention, "wrong type")
	queries, keys := a.Q.Dims[last-1], a.K.Dims[last-1]
	check := func(n *Node, dt dtype.DType, trailing ...int) {
		require(n == nil || n.Type().Equal(Type{dt, lists.Concat(batch, trailing)}), Attention, "arguments differ")
	}
	rows, values := a.K.Dims[last-1:rank-1], a.V.Dims[rank-1]
	check(a.K, dt, append(slices.Clip(rows), a.Q.Dims[last])...)
	check(a.V, dt, append(slices.Clip(rows), values)...)
	if a.Pages != nil {
		check(a.Pages, dtype.I64, a.Pages.Dims[last-1])
		RequireAddressable([]int{a.Pages.Dims[last-1], a.K.Dims[last]})
		keys = PagedKeys(a.Pages.Dims, a.K.Dims)
	}
	check(a.KeyFrom, dtype.I64, queries)
	check(a.KeyTo, dtype.I64, queries)
	require((a.KeyFrom == nil) == (a.KeyTo == nil), Attention, "half a range")
	require(a.KeyFrom == nil || a.QueryStart == nil && a.KeyLength == nil, Attention, "ranges as well as limits")
	check(a.Bias, dt, queries, keys)
	check(a.Mask, dtype.Bool, queries, keys)
	check(a.QueryStart, dtype.I64)
	check(a.KeyLength, dtype.I64)
	require(a.Scale.DType == dt && a.Scale.Rank() == 0, Attention, "bad scale")
	require(a.Filler == nil || a.Filler.DType == dt && a.Filler.Rank() == 0 && a.Mask != nil, Attention, "bad filler")

	attrs := AttentionAttrs{Form: form, Softcap: a.Softcap}
	var args []*Node
	for i, field := range a.fields() {
		if *field != nil {
			attrs.Present |= 1 << i
			args = append(args, *field)
		}
	}
	return sized(Def{Op: Attention, DType: dt, Dims: Resized(a.Q.Dims, last, values), Attrs: attrs}, args...)
}

func decomposeAttention(n *Node) *Node {
	a := GatherPages(UnpackAttention(&n.Def, n.Args()))
	key := n.Rank() - 1
	scores, visible := attentionScores(a)
	weights := AlongAxis(Softmax, scores, key)
	if n.AttentionForm() == GuardedSoftmax {
		weights = NewSelect(Apply(NotEqual, weights, weights), Like(weights, 0), weights)
	}
	result := weighVisible(weights, visible, SwapLast(a.V))
	if n.AttentionForm() != SelectingMasks {
		return result
	}
	empty := ApplyConst(Equal, NewReduce(Max, scores, key), math.Inf(-1))
	return NewSelect(Restore(empty, n.Dims, key), Like(result, n.EmptyRowValue()), result)
}

// AttentionWithDropout is NewAttention with SelectingMasks, written out, in which only the weights
// marked in kept count. Those are divided by 1 - rate.
func AttentionWithDropout(a AttentionArgs[*Node], kept *Node, rate float64) *Node {
	a = GatherPages(a)
	key := kept.Rank() - 1
	scores, visible := attentionScores(a)
	// The softmax of a query that sees no key would be NaN, and so would its gradient.
	sees := Restore(ApplyConst(NotEqual, NewReduce(Max, scores, key), math.Inf(-1)), scores.Dims, key)
	weights := AlongAxis(Softmax, NewSelect(sees, scores, Like(scores, 0)), key)
	if rate < 1 {
		weights = ApplyConst(Mul, weights, 1/(1-rate))
	}
	return weighVisible(NewSelect(Apply(And, kept, sees), weights, Like(weights, 0)), visible, SwapLast(a.V))
}

func scaledProducts(a AttentionArgs[*Node]) *Node {
	products := NewDot(a.Q, a.K, a.Q.Rank()-2)
	return Apply(Mul, products, NewBroadcast(a.Scale, products.Dims, nil))
}

// cappedShare returns each capped score over the Softcap.
func cappedShare(a AttentionArgs[*Node]) *Node {
	return Apply(Tanh, ApplyConst(Mul, scaledProducts(a), 1/a.Softcap))
}

// attentionScores returns the scores, with -Inf for the hidden ones, and visibleKeys.
func attentionScores(a AttentionArgs[*Node]) (scores, visible *Node) {
	if a.Softcap != 0 {
		scores = ApplyConst(Mul, cappedShare(a), a.Softcap)
	} else {
		scores = scaledProducts(a)
	}
	if a.Filler != nil {
		scores, a.Mask = NewSelect(a.Mask, scores, NewBroadcast(a.Filler, scores.Dims, nil)), nil
	}
	if a.Bias != nil {
		scores = Apply(Add, scores, a.Bias)
	}
	visible = visibleKeys(a, scores.Dims)
	if visible != nil {
		scores = NewSelect(visible, scores, Like(scores, math.Inf(-1)))
	}
	return scores, visible
}

// visibleKeys returns which query sees which key, or nil if all see all.
func visibleKeys(a AttentionArgs[*Node], dims []int) *Node {
	query, key := len(dims)-2, len(dims)-1
	visible := a.Mask
	restrict := func(allowed *Node) {
		if visible != nil {
			allowed = Apply(And, visible, allowed)
		}
		visible = allowed
	}
	keys := NewIota(dtype.I64, dims, key)
	if a.QueryStart != nil {
		ahead := Apply(Sub, keys, NewIota(dtype.I64, dims, query))
		restrict(Apply(LessEqual, ahead, Restore(a.QueryStart, dims, query, key)))
	}
	if a.KeyLength != nil {
		restrict(Apply(Less, keys, Restore(a.KeyLength, dims, query, key)))
	}
	if a.KeyFrom != nil {
		restrict(Apply(LessEqual, Restore(a.KeyFrom, dims, key), keys))
		restrict(Apply(Less, keys, Restore(a.KeyTo, dims, key)))
	}
	return visible
}

// weighVisible contracts weights with values [batch..., value, key]. A weight of
// zero would not hide NaN or infinity, so those are counted apart.
func weighVisible(weights, visible, values *Node) *Node {
	batch := weights.Rank() - 2
	if visible == nil {
		return NewDot(weights, values, batch)
	}
	finite := ApplyConst(Less, Apply(Abs, values), math.Inf(1))
	result := NewDot(weights, NewSelect(finite, values, Like(values, 0)), batch)
	for _, sign := range []float64{1, -1} {
		// NaN counts as both infinities, whose sum is NaN.
		unbounded := Apply(Not, ApplyConst(Less, ApplyConst(Mul, values, sign), math.Inf(1)))
		seen := NewDot(NewCast(visible, values.DType), NewCast(unbounded, values.DType), batch)
		result = NewSelect(ApplyConst(Equal, seen, 0), result, ApplyConst(Add, result, sign*math.Inf(1)))
	}
	return result
}
