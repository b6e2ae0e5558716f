package export

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// attention is the operands of [ir.NewAttention], with what is worked out from them.
type attention struct {
	ir.AttentionArgs[*value]
	batch   int
	visible *value // [batch..., query, key]; nil if every query sees every key
	capped  *value // each score over the Softcap
	weights *value
	isBlind *value // [batch..., query]: the query sees no key; may be nil
}

func (b *builder) attend(n *ir.Node, args []*value) *attention {
	a := &attention{AttentionArgs: ir.UnpackAttention(&n.Def, args), batch: args[0].rank() - 2}
	if a.Pages != nil {
		a.K, a.V = b.fromPages(a.K, a.Pages), b.fromPages(a.V, a.Pages)
	}
	key := a.batch + 1
	sizes := resized(a.Q.sizes, key, a.K.sizes[a.batch])
	b.findVisible(a, sizes)

	keys := a.K
	if a.hidesFromAll() {
		keys = b.onlySeen(a, keys)
	}
	scores := b.binary(ir.Mul, b.dot(a.Q, keys, a.batch), a.Scale.spread(sizes))
	if a.Softcap != 0 {
		a.capped = b.compute(func(x ...*ir.Node) *ir.Node {
			return ir.Apply(ir.Tanh, ir.ApplyConst(ir.Mul, x[0], 1/a.Softcap))
		}, scores)
		scores = b.binary(ir.Mul, a.capped, b.filled(scores.dt, sizes, a.Softcap))
	}
	if a.Bias != nil {
		scores = b.binary(ir.Add, scores, a.Bias)
	}
	if a.hidesFromAll() && a.Bias == nil {
		// A sum is quicker than a choice. Where no key is seen, any weights will do for the values, which are cleared.
		seesAny := b.reduce(ir.Max, a.visible, key).spread(sizes, ir.Span(0, key)...)
		kept := b.binary(ir.Or, a.visible, b.not(seesAny))
		scores = b.binary(ir.Add, scores, b.orElse(kept, b.filled(scores.dt, sizes, 0), math.Inf(-1)))
		a.weights = b.softmax("Softmax", scores, key)
		return a
	}
	if a.visible != nil {
		scores = b.orElse(a.visible, scores, math.Inf(-1))
	}
	a.weights = b.softmax("Softmax", scores, key)
	if a.Bias != nil {
		greatest := b.reduce(ir.MaxLoose, scores, key)
		a.isBlind = b.binary(ir.Equal, greatest, b.filled(scores.dt, greatest.sizes, math.Inf(-1)))
	} else if a.visible != nil && !a.seesFirstKey() {
		a.isBlind = b.not(b.reduce(ir.Max, a.visible, key))
	}
	return a
}

// hidesFromAll reports whether some keys are hidden, and the same ones from every query, as padding is.
func (a *attention) hidesFromAll() bool { return a.visible != nil && !a.visible.moves(a.batch) }

// onlySeen clears the keys or values that hidesFromAll hides.
func (b *builder) onlySeen(a *attention, x *value) *value {
	return b.orElse(a.visible.spread(x.sizes, append(ir.Span(0, a.batch), none, a.batch)...), x, 0)
}

func (b *builder) not(x *value) *value {
	return b.compute(func(args ...*ir.Node) *ir.Node { return ir.Apply(ir.Not, args[0]) }, x)
}

// seesFirstKey reports whether attention is causal and no more, with no query before the first key.
func (a *attention) seesFirstKey() bool {
	if a.QueryStart == nil || a.Mask != nil || a.KeyLength != nil {
		return false
	}
	start := a.QueryStart.base.numbers
	return len(start) == 1 && start[0].Int() >= 0
}

func (b *builder) findVisible(a *attention, sizes []size) {
	a.visible = a.Mask
	restrict := func(op ir.Op, x, y *value) {
		allowed := b.binary(op, x, y)
		if a.visible != nil {
			allowed = b.binary(ir.And, a.visible, allowed)
		}
		a.visible = allowed
	}
	spread := func(x *value) *value { return x.spread(sizes, ir.Span(0, x.rank())...) }
	query, keys := a.batch, b.iota(sizes, a.batch+1)
	if a.QueryStart != nil {
		restrict(ir.LessEqual, b.binary(ir.Sub, keys, b.iota(sizes, query)), spread(a.QueryStart))
	}
	if a.KeyLength != nil {
		restrict(ir.Less, keys, spread(a.KeyLength))
	}
	if a.KeyFrom != nil {
		restrict(ir.LessEqual, spread(a.KeyFrom), keys)
		restrict(ir.Less, keys, spread(a.KeyTo))
	}
}

// fromPages copies keys or values out of a pool [batch..., page, key, feature].
func (b *builder) fromPages(pool, pages *value) *value {
	page := pages.rank() - 1
	sizes, walks := resized(pool.sizes, page, pages.sizes[page]), ir.Span(0, pool.rank())
	walks[page] = none
	rows := b.gather(selection{pool, walks, []int{page}, []*value{pages.spread(sizes, ir.Span(0, page+1)...)}})
	return b.reshaped(rows, slices.Concat(sizes[:page], []size{sizes[page].Mul(sizes[page+1]), sizes[page+2]}))
}

// finitePart returns x with 0 in place of NaN and the infinities.
func (b *builder) finitePart(x *value) *value {
	return b.compute(func(args ...*ir.Node) *ir.Node {
		isFinite := ir.ApplyConst(ir.Less, ir.Apply(ir.Abs, args[0]), math.Inf(1))
		return ir.NewSelect(isFinite, args[0], ir.Like(args[0], 0))
	}, x)
}

// weigh contracts the weights with the values. A weight of 0 would not hide a value that is NaN or infinite,
// as padding and the empty places of a cache may be. So those go to the queries that see them by another way.
func (b *builder) weigh(a *attention) *value {
	product := func(weights, values *value) *value { return b.dot(weights, values.swapLast(), a.batch) }
	query := a.batch
	switch {
	case a.visible == nil:
		return product(a.weights, a.V)
	case a.hidesFromAll():
		return product(a.weights, b.onlySeen(a, a.V))
	}
	finite := b.finitePart(a.V)
	result, rest := product(a.weights, finite), b.binary(ir.Sub, a.V, finite)
	if a.seesFirstKey() && a.QueryStart.base.is(0) && a.Q.sizes[query] == a.K.sizes[query] {
		return b.binary(ir.Add, b.cumulate(ir.Add, rest, query, false), result) // in the layout of the values
	}
	total := b.reduce(ir.Add, whole(rest.base), ir.Span(0, rest.base.rank())...)
	allFinite := b.binary(ir.Equal, total, b.filled(total.dt, nil, 0))
	plain := b.dense(result)
	return whole(b.branch(b.dense(allFinite), func() []*tensor { return list(plain) }, func() []*tensor {
		for _, infinity := range []float64{math.Inf(1), math.Inf(-1)} {
			// NaN counts as both infinities, whose sum is NaN.
			counts := b.compute(func(x ...*ir.Node) *ir.Node {
				isNaN := ir.Apply(ir.NotEqual, x[0], x[0])
				return ir.NewCast(ir.Apply(ir.Or, isNaN, ir.ApplyConst(ir.Equal, x[0], infinity)), x[0].DType)
			}, rest)
			result = b.compute(func(x ...*ir.Node) *ir.Node {
				return ir.NewSelect(ir.ApplyConst(ir.Equal, x[1], 0), x[0], ir.ApplyConst(ir.Add, x[0], infinity))
			}, result, product(b.converted(a.visible, result.dt), counts))
		}
		return list(b.dense(result))
	})[0])
}

// unlessBlind clears the rows of x for the queries that see no key.
func (b *builder) unlessBlind(a *attention, x *value) *value {
	if a.isBlind == nil {
		return x
	}
	return b.orElse(b.not(a.isBlind).spread(x.sizes, ir.Span(0, a.batch+1)...), x, 0)
}

func (b *builder) attention(n *ir.Node, args []*value) *value {
	a := b.attend(n, args)
	return b.unlessBlind(a, b.weigh(a))
}

func (b *builder) attentionGrad(n *ir.Node, args []*value) []*value {
	a, result, cotangent := b.attend(n, args), args[len(args)-2], args[len(args)-1]
	weights := b.unlessBlind(a, a.weights)
	expected := b.reduce(ir.Add, b.binary(ir.Mul, result, cotangent), a.batch+1)
	expected = expected.spread(weights.sizes, ir.Span(0, a.batch+1)...)
	dScores := b.binary(ir.Mul, weights, b.binary(ir.Sub, b.dot(cotangent, a.V, a.batch), expected))
	if a.capped != nil {
		dScores = b.compute(func(x ...*ir.Node) *ir.Node {
			return ir.Apply(ir.Mul, x[0], ir.Apply(ir.Sub, ir.Like(x[1], 1), ir.Apply(ir.Mul, x[1], x[1])))
		}, dScores, a.capped)
	}
	if a.visible != nil {
		weights, dScores = b.orElse(a.visible, weights, 0), b.orElse(a.visible, dScores, 0)
	}
	dScores = b.binary(ir.Mul, dScores, a.Scale.spread(dScores.sizes))
	return []*value{
		b.dot(dScores, b.finitePart(a.K).swapLast(), a.batch),
		b.dot(dScores.swapLast(), b.finitePart(a.Q).swapLast(), a.batch),
		b.dot(weights.swapLast(), cotangent.swapLast(), a.batch),
	}
}
