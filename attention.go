package tenon

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// AttentionOptions are the options of [Attention]. Its tensors may be absent.
//
// Bias and Mask broadcast against the scores, which are {others..., query, key}, so
// {batch, key} is a padding mask. QueryStart and KeyLength are integers, of rank 0
// or one for each batch entry; without names they line up with the first axes.
type AttentionOptions struct {
	// Scale multiplies the scores. 0 means 1/√(size of feature).
	Scale float64
	// Causal lets query i see only the keys up to QueryStart + i.
	Causal bool
	// QueryStart is by default the number of keys less the number of queries.
	QueryStart Tensor
	// KeyLength hides all but the first so many keys, which then cost nothing.
	KeyLength Tensor
	// Bias is added to the scaled scores.
	Bias Tensor
	// Mask is Bool, and true where a query sees a key.
	Mask Tensor
}

// Attention returns Softmax(q·k × scale) · v without storing the scores. It looks up
// query in q, key in k and v, and feature in q and k. All other axes broadcast, which
// gives many heads, grouped queries and batches. The result has q's axes, with v's
// own feature axis in place of q's, after any axes that only k or v has.
//
// A hidden key or value never reaches the result, even when it is NaN, and a query
// that sees no key gives zeros.
func Attention(q, k, v Tensor, query, key, feature Axis, o AttentionOptions) Tensor {
	optional := slices.DeleteFunc([]Tensor{o.QueryStart, o.KeyLength, o.Bias, o.Mask}, Tensor.absent)
	return record("Attention", func() Tensor {
		requireSameDType(q, k, v)
		q.requireKind(dtype.Float)
		l := newAttentionLayout(q, k, v, query, key, feature)
		args := ir.AttentionArgs[*ir.Node]{Q: l.canonical(l.q), K: l.canonical(l.k), V: l.canonical(l.v)}
		l.addOptions(&args, o)
		return l.result(ir.NewCast(ir.NewAttention(args, ir.SelectingMasks), q.node.DType))
	}, append([]Tensor{q, k, v}, optional...)...)
}

// attentionOperand is q, k or v, with the role of each axis.
type attentionOperand struct {
	Tensor
	row, feature int   // feature is -1 for values that are single numbers
	to           []int // where the other axes go among the batch axes
}

func (x attentionOperand) others() []int { return ir.OtherAxes(x.Rank(), x.row, x.feature) }

// attentionLayout brings the operands to the form [batch..., row, feature] and the result back.
type attentionLayout struct {
	q, k, v attentionOperand
	named   bool
	batch   []Dim
}

func newAttentionLayout(q, k, v Tensor, query, key, feature Axis) *attentionLayout {
	ofQ, ofK := q.shape.positions(nil, []Axis{query, feature}), k.shape.positions(nil, []Axis{key, feature})
	l := &attentionLayout{
		q:     attentionOperand{Tensor: q, row: ofQ[0], feature: ofQ[1]},
		k:     attentionOperand{Tensor: k, row: ofK[0], feature: ofK[1]},
		v:     attentionOperand{Tensor: v, row: v.shape.axis(key), feature: -1},
		named: byName(q.shape, k.shape, v.shape),
	}
	if _, ok := v.shape.Lookup(feature); ok || !l.named {
		l.v.feature = v.shape.positions(nil, []Axis{key, feature})[1]
	} else {
		for i, d := range v.shape.dims() {
			if i != l.v.row && indexOfName(q.shape.dims(), d.name) < 0 && indexOfName(k.shape.dims(), d.name) < 0 {
				l.v.feature = i
			}
		}
	}
	if q.node.Dims[l.q.feature] != k.node.Dims[l.k.feature] {
		sizeMismatch(q.shape, l.q.feature, k.shape, l.k.feature)
	}
	if k.node.Dims[l.k.row] != v.node.Dims[l.v.row] {
		sizeMismatch(k.shape, l.k.row, v.shape, l.v.row)
	}
	l.broadcastOthers()
	return l
}

// broadcastOthers finds the batch axes. Those that q has come last, in its order.
func (l *attentionLayout) broadcastOthers() {
	operands := []*attentionOperand{&l.q, &l.k, &l.v}
	for _, x := range operands {
		var added []Dim
		for i, axis := range x.others() {
			d := x.shape.axes[axis]
			if l.named && indexOfName(l.batch, d.name) < 0 || !l.named && i < len(x.others())-len(l.batch) {
				added = append(added, d)
			}
		}
		l.batch = append(added, l.batch...)
	}
	for i, x := range operands {
		for j, axis := range x.others() {
			target := len(l.batch) - len(x.others()) + j
			if l.named {
				target = indexOfName(l.batch, x.shape.axes[axis].name)
			}
			for _, earlier := range operands[:i] {
				if at := slices.Index(earlier.to, target); at >= 0 {
					requireNamesAgree(earlier.shape, earlier.others()[at], x.shape, axis)
					if d := x.shape.axes[axis]; !d.meet(earlier.shape.axes[earlier.others()[at]]) {
						sizeMismatch(earlier.shape, earlier.others()[at], x.shape, axis)
					}
				}
			}
			l.batch[target].meet(x.shape.axes[axis])
			x.to = append(x.to, target)
		}
	}
}

func (l *attentionLayout) canonical(x attentionOperand) *ir.Node {
	dims := append(sizesOf(l.batch), x.node.Dims[x.row], 1)
	to := make([]int, x.Rank())
	for i, axis := range x.others() {
		to[axis] = x.to[i]
	}
	to[x.row] = len(l.batch)
	if x.feature >= 0 {
		to[x.feature] = len(l.batch) + 1
		dims[len(l.batch)+1] = x.node.Dims[x.feature]
	}
	return ir.NewBroadcast(ir.Widen(x.node), dims, to)
}

func (l *attentionLayout) addOptions(args *ir.AttentionArgs[*ir.Node], o AttentionOptions) {
	if o.Scale == 0 {
		o.Scale = 1 / math.Sqrt(float64(max(l.q.node.Dims[l.q.feature], 1)))
	}
	args.Scale = scalarNode(args.Q.DType, nil, o.Scale)
	if !o.Bias.absent() {
		requireSameDType(l.q.Tensor, o.Bias)
		args.Bias = l.perScore(o.Bias.with(ir.Widen(o.Bias.node)))
	}
	if !o.Mask.absent() {
		if o.Mask.DType() != Bool {
			fault.Raise(ErrDType, "the mask must be bool, not %v", *o.Mask.shape)
		}
		args.Mask = l.perScore(o.Mask)
	}
	if !o.KeyLength.absent() {
		args.KeyLength = l.perBatch(o.KeyLength.with(l.k.checkedIndices("Attention", l.k.row, o.KeyLength, 0)))
	}
	switch {
	case !o.QueryStart.absent() && !o.Causal:
		fault.Raise(ErrValue, "QueryStart needs Causal")
	case !o.QueryStart.absent():
		requireIndices(o.QueryStart)
		args.QueryStart = l.perBatch(o.QueryStart.with(ir.NewCast(o.QueryStart.node, dtype.I64)))
	case o.Causal:
		start := l.k.node.Dims[l.k.row] - l.q.node.Dims[l.q.row]
		args.QueryStart = ir.NewConst(dtype.I64, sizesOf(l.batch), dtype.Int(int64(start)))
	}
}

func (l *attentionLayout) perScore(t Tensor) *ir.Node {
	query, key := l.q.shape.axes[l.q.row], l.k.shape.axes[l.k.row]
	if query.name == key.name && indexOfName(t.shape.dims(), key.name) >= 0 {
		fault.Raise(ErrShape, "axis %v of %v could be the query or the key; use Rename to tell them apart",
			key.name, *t.shape)
	}
	scores := Shape{dtype: l.q.DType()}
	scores.push(append(slices.Clone(l.batch), query, key)...)
	return t.stretched(&scores)
}

func (l *attentionLayout) perBatch(t Tensor) *ir.Node {
	batch := shapeOf(t.DType(), l.batch)
	if byName(t.shape, l.q.shape) || t.Rank() > batch.Rank() {
		return t.stretched(&batch)
	}
	return ir.NewBroadcast(t.node, batch.Sizes(), fit(t.shape, &batch, ir.Span(0, t.Rank())))
}

func (l *attentionLayout) result(node *ir.Node) Tensor {
	dims, value := append(slices.Clone(l.batch), l.q.shape.axes[l.q.row]), len(l.batch)+1
	order := ir.Span(0, value+1)
	own := order[len(order)-l.q.Rank():]
	for i, axis := range l.q.others() {
		own[axis] = l.q.to[i]
	}
	own[l.q.row], own[l.q.feature] = len(l.batch), value
	if l.v.feature >= 0 {
		dims = append(dims, l.v.shape.axes[l.v.feature])
	} else {
		order = slices.DeleteFunc(order, func(axis int) bool { return axis == value })
		node = ir.NewReshape(node, node.Dims[:value])
	}
	return newTensor(ir.Permute(node, order), shapeOf(l.q.DType(), ir.Pick(dims, order)))
}
