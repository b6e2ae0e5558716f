package tenon

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// AttentionOptions are the options of [Attention]. Its tensors may be absent.
//
// Bias and Mask broadcast against the scores, which are {others..., query, key}, so
// {batch, key} is a padding mask. QueryStart and KeyLength are integers, of rank 0
// or one for each batch entry; without names they line up with the first axes.
//
// Keys that Causal, KeyLength, Window or Lengths hide cost nothing. Those that Mask hides are still visited.
type AttentionOptions struct {
	// Scale multiplies the scores. 0 means 1/√(size of feature).
	Scale float64
	// Causal lets query i see only the keys up to QueryStart + i.
	Causal bool
	// QueryStart is by default the number of keys less the number of queries.
	QueryStart Tensor
	// KeyLength hides all but the first so many keys.
	KeyLength Tensor
	// Window, if not 0, hides from query i the keys that are so far from QueryStart + i, or farther.
	// With Causal a query sees the last Window keys, its own among them.
	Window int
	// Softcap, if not 0, turns each scaled score x into Softcap × tanh(x / Softcap), before Bias is added.
	Softcap float64
	// Bias is added to the scaled scores.
	Bias Tensor
	// Mask is Bool, and true where a query sees a key.
	Mask Tensor

	// Lengths, of rank 1, cuts the queries into sequences that lie end to end, and that see only their own keys.
	// KeyLength, QueryStart and Pages then have a number or a row for each sequence, and count within it.
	// KeyLength is by default Lengths, and without Pages the keys lie end to end as well.
	// A length may be 0, and queries after the last sequence give zeros.
	Lengths Tensor

	// Pages makes k and v pools of pages, in which the axis key runs through one page. It lists the pages that
	// hold the keys, in order, along its last axis or the one named as PageAxis. Its other axes are as KeyLength's.
	// The result is that of taking those pages with [Tensor.Take] and joining them, but they are read in place.
	Pages Tensor
	// PageAxis is the axis of k and v that numbers the pages. By default it is the first.
	PageAxis Axis

	// Dropout is the probability that a weight, after the softmax, is set to 0. The others are scaled to keep
	// the expected result. The scores are then stored, and hidden keys cost as much as others.
	Dropout float64 `checkpoint:"omitzero"`
	// RNG is what Dropout draws from, and is left at the next RNG. If it is nil, as for inference, nothing is dropped.
	RNG *RNG `checkpoint:"omitzero"`
}

// A Softcap and its reciprocal must both be ordinary F32 numbers.
const leastSoftcap, mostSoftcap = 0x1p-126, 0x1p126

func (o AttentionOptions) validate() {
	for _, t := range []Tensor{o.QueryStart, o.KeyLength, o.Lengths} {
		if !t.absent() {
			requireIndices(t)
		}
	}
	switch {
	case !(o.Dropout >= 0 && o.Dropout <= 1):
		fault.Raise(ErrValue, "Dropout must be from 0 to 1, not %v", o.Dropout)
	case o.Window < 0:
		fault.Raise(ErrValue, "Window must be 0 or positive, not %d", o.Window)
	case o.Softcap != 0 && (o.Softcap < leastSoftcap || o.Softcap > mostSoftcap || math.IsNaN(o.Softcap)):
		fault.Raise(ErrValue, "Softcap must be 0, or positive and within the range of f32, not %v", o.Softcap)
	case !o.QueryStart.absent() && !o.Causal && o.Window == 0:
		fault.Raise(ErrValue, "QueryStart needs Causal or a Window")
	case o.PageAxis != 0 && o.Pages.absent():
		fault.Raise(ErrValue, "PageAxis needs Pages")
	case !o.Lengths.absent() && o.Lengths.Rank() != 1:
		fault.Raise(ErrShape, "Lengths must have rank 1, not %v", *o.Lengths.shape)
	case !o.Lengths.absent() && !o.Pages.absent() && (!o.Bias.absent() || !o.Mask.absent()):
		fault.Raise(ErrValue, "with both Lengths and Pages the keys have no common axis for a Bias or a Mask")
	}
}

// Attention returns Softmax(q·k × scale) · v without storing the scores. It looks up
// query in q, key in k and v, and feature in q and k. All other axes broadcast, which
// gives many heads, grouped queries and batches. The result has q's axes, with v's
// own feature axis in place of q's, after any axes that only k or v has.
//
// A hidden key or value never reaches the result, even when it is NaN, and a query
// that sees no key gives zeros. To keep k and v in F16 or BF16 under F32 queries, Cast them
// to F32 in the call: they are widened as they are read, and no copy is stored.
func Attention(q, k, v Tensor, query, key, feature Axis, o AttentionOptions) Tensor {
	optional := []Tensor{o.QueryStart, o.KeyLength, o.Bias, o.Mask, o.Lengths, o.Pages}
	optional = slices.DeleteFunc(optional, Tensor.absent)
	return recordSymbolic("Attention", func() Tensor {
		requireSameDType(q, k, v)
		q.requireKind(dtype.Float)
		o.validate()
		l := newAttentionLayout(q, k, v, query, key, feature, o)
		args := ir.AttentionArgs[*ir.Node]{Q: l.canonical(l.q), K: l.canonical(l.k), V: l.canonical(l.v)}
		l.addOptions(&args, o)
		if o.Dropout > 0 && o.RNG != nil {
			return l.result(ir.NewCast(ir.AttentionWithDropout(args, l.drawKept(o), o.Dropout), q.node.DType))
		}
		return l.result(ir.NewCast(ir.NewAttention(args, ir.SelectingMasks), q.node.DType))
	}, append([]Tensor{q, k, v}, optional...)...)
}

// attentionOperand is q, k or v, with the role of each axis.
type attentionOperand struct {
	Tensor
	row, feature int   // feature is -1 for values that are single numbers
	page         int   // -1 unless it is a pool of pages
	to           []int // where the other axes go among the batch axes
}

func (x attentionOperand) others() []int { return ir.OtherAxes(x.Rank(), x.page, x.row, x.feature) }

// attentionLayout brings the operands to the form [batch..., row, feature] and the result back.
type attentionLayout struct {
	q, k, v attentionOperand
	named   bool
	batch   []Dim

	queries, keys symbolic.Size // with pages, the keys are those that the table reaches
}

func newAttentionLayout(q, k, v Tensor, query, key, feature Axis, o AttentionOptions) *attentionLayout {
	ofQ, ofK := q.shape.positions(nil, []Axis{query, feature}), k.shape.positions(nil, []Axis{key, feature})
	l := &attentionLayout{
		q:     attentionOperand{Tensor: q, row: ofQ[0], feature: ofQ[1], page: -1},
		k:     attentionOperand{Tensor: k, row: ofK[0], feature: ofK[1], page: -1},
		v:     attentionOperand{Tensor: v, row: v.shape.axis(key), feature: -1, page: -1},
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
	l.queries, l.keys = q.shape.sizeAt(l.q.row), k.shape.sizeAt(l.k.row)
	if !o.Pages.absent() {
		l.findPages(o.PageAxis)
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
	dims := sizesOf(l.batch)
	to := make([]int, x.Rank())
	for i, axis := range x.others() {
		to[axis] = x.to[i]
	}
	for _, axis := range []int{x.page, x.row, x.feature} {
		if axis >= 0 {
			to[axis] = len(dims)
			dims = append(dims, x.node.Dims[axis])
		}
	}
	if x.feature < 0 {
		dims = append(dims, 1)
	}
	return ir.NewBroadcast(ir.Widen(x.node), dims, to)
}

func (l *attentionLayout) addOptions(args *ir.AttentionArgs[*ir.Node], o AttentionOptions) {
	if o.Scale == 0 {
		o.Scale = 1 / math.Sqrt(float64(max(l.q.node.Dims[l.q.feature], 1)))
	}
	args.Scale = scalarNode(args.Q.DType, nil, o.Scale)
	args.Softcap = o.Softcap
	if !o.Pages.absent() {
		args.Pages = l.pageTable(o)
		l.keys = ir.SizeOf(args.Pages, len(l.batch)).Times(l.keys.Int())
	}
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
	switch {
	case !o.Lengths.absent():
		l.addRanges(args, l.packedPlaces(o), o)
	case o.Window > 0:
		l.addRanges(args, l.batchPlaces(o), o)
	default:
		l.addLimits(args, o)
	}
}

// drawKept draws which weights dropout keeps, as {batch..., query, key}.
func (l *attentionLayout) drawKept(o AttentionOptions) *ir.Node {
	query := Unnamed.Of(0).withSize(l.queries)
	scores := shapeOf(Bool, append(lists.Clone(l.batch), query, query.withSize(l.keys)))
	kept, next := o.RNG.Bernoulli(scores, 1-o.Dropout)
	usable(kept)
	*o.RNG = next
	return kept.node
}

// addRanges gives each query a range of keys, which stands for all the options that hide by position.
func (l *attentionLayout) addRanges(args *ir.AttentionArgs[*ir.Node], places queryPlaces, o AttentionOptions) {
	from, to := places.keyRanges(o)
	dims := append(sizesOf(l.batch), l.queries.Value)
	last := ir.Span(len(dims)-from.Rank(), len(dims))
	args.KeyFrom, args.KeyTo = ir.NewBroadcast(from, dims, last), ir.NewBroadcast(to, dims, last)
}

// addLimits serves queries that all see from the first key on.
func (l *attentionLayout) addLimits(args *ir.AttentionArgs[*ir.Node], o AttentionOptions) {
	perBatch := func(t Tensor, values *ir.Node) *ir.Node {
		return ir.NewBroadcast(values, sizesOf(l.batch), l.batchAxesOf(t.shape))
	}
	if !o.KeyLength.absent() {
		args.KeyLength = perBatch(o.KeyLength, l.checkedKeyLength(o.KeyLength))
	}
	if !o.QueryStart.absent() {
		args.QueryStart = perBatch(o.QueryStart, ir.NewCast(o.QueryStart.node, dtype.I64))
	} else if o.Causal {
		args.QueryStart = ir.FullOfSize(dtype.I64, sizesOf(l.batch), l.keys.Sub(l.queries))
	}
}

func (l *attentionLayout) checkedKeyLength(length Tensor) *ir.Node {
	if l.k.page >= 0 {
		return checkedCounts(length.node, l.keys, "KeyLength", "keys in a row of Pages")
	}
	return l.k.checkedIndices("Attention", l.k.row, length, symbolic.Of(0))
}

func (l *attentionLayout) perScore(t Tensor) *ir.Node {
	query, key := l.q.shape.axes[l.q.row], l.k.shape.axes[l.k.row]
	key = key.withSize(l.keys)
	if query.name == key.name && indexOfName(t.shape.dims(), key.name) >= 0 {
		fault.Raise(ErrShape, "axis %v of %v could be the query or the key; use Rename to tell them apart",
			key.name, *t.shape)
	}
	scores := Shape{dtype: l.q.DType()}
	scores.push(append(lists.Clone(l.batch), query, key)...)
	return t.stretched(&scores)
}

// batchAxesOf returns where the axes of an option with a number for each batch entry go among the batch axes.
func (l *attentionLayout) batchAxesOf(s *Shape) []int {
	batch := shapeOf(s.dtype, l.batch)
	if byName(s, l.q.shape) || s.Rank() > batch.Rank() {
		return fit(s, &batch, placement(s, &batch, byName(s, &batch)))
	}
	return fit(s, &batch, ir.Span(0, s.Rank()))
}

func (l *attentionLayout) result(node *ir.Node) Tensor {
	dims, value := append(lists.Clone(l.batch), l.q.shape.axes[l.q.row]), len(l.batch)+1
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
