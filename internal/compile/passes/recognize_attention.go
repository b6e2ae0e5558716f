package passes

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/rewrite"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// attention matches Dot(Softmax(scores), v), where NaN weights may be replaced by 0. Exporters
// reshape the batch axes between any two of these steps.
func attention(m *rewrite.Matcher, n *ir.Node) *ir.Node {
	weights, v, keys := withoutPaddedKeys(n, m.Uses)
	dims, batch := weights.Dims, n.BatchAxes()
	rank := len(dims)
	if rank == batch+1 || n.Arg(1).Rank() != batch+2 {
		return nil
	}
	to := ir.Span(0, rank) // where each axis of the scores lies in dims
	if weights.Op == ir.Broadcast && weights.Arg(0).Rank() == rank && weights.Arg(0).Count() == weights.Count() {
		weights, to = weights.Arg(0), weights.BroadcastTo()
	}
	softmax, form := softmaxOf(weights, m.Uses)
	if softmax == nil {
		return nil
	}
	product := softmax.Arg(0)
	if keys != nil {
		hidden, ok := ir.MaskingOf(product)
		if !ok || hidden.Mask != keys.Mask || hidden.Axis != softmax.Axis() || !isNumber(hidden.Filler, math.Inf(-1)) {
			return nil
		}
		product = hidden.X
	}
	scores, key := splitScores(product), slices.Index(to, rank-1)
	if scores == nil || softmax.Rank()-softmax.Axis() != rank-key {
		return nil
	}
	if !slices.Equal(softmax.Dims, weights.Dims) || scores.reshaped {
		if key != rank-1 || !isPlainProduct(scores.product) {
			return nil
		}
		q, k := scores.product.Arg(0), scores.product.Arg(1)
		scores.product = ir.NewDot(withBatch(q, weights.Dims[:rank-2]), withBatch(k, weights.Dims[:rank-2]), rank-2)
	}
	q, k := queriesAndKeys(scores.product, dims, to)
	if q == nil {
		return nil
	}
	placed := func(x *ir.Node) *ir.Node {
		if x == nil {
			return nil
		}
		return ir.NewBroadcast(ir.NewReshape(x, weights.Dims), dims, to)
	}

	valueDims := lists.Concat(dims[:rank-2], []int{dims[rank-1], v.Dims[batch]})
	args := ir.AttentionArgs[*ir.Node]{
		V:     ir.NewBroadcast(v, valueDims, append(ir.Span(0, batch), rank-1, rank-2)),
		Scale: scores.scale, Bias: placed(scores.bias), Mask: placed(scores.mask), Filler: scores.filler,
	}
	args.Q, args.K = withoutScale(q, &args.Scale), withoutScale(k, &args.Scale)
	splitBatch(&args)
	if keys == nil {
		return ir.NewReshape(ir.NewAttention(args, form), n.Dims)
	}
	args.KeyLength = ir.NewBroadcast(keys.Size(), args.Q.Dims[:args.Q.Rank()-2], nil)
	result := ir.NewAttention(args, form)
	result.NoteLengths(0, keys.Length())
	return ir.NewReshape(result, n.Dims)
}

// withoutPaddedKeys returns the arguments of a Dot. If both have one mask along the depth, it takes that off.
func withoutPaddedKeys(n *ir.Node, uses map[*ir.Node]int) (weights, v *ir.Node, keys *ir.Masking) {
	a, isFirstMasked := ir.MaskingOf(n.Arg(0))
	b, isSecondMasked := ir.MaskingOf(n.Arg(1))
	if !isFirstMasked || !isSecondMasked || a.Mask != b.Mask || uses[a.X] != 1 ||
		a.Axis != a.X.Rank()-1 || b.Axis != b.X.Rank()-1 || !isNumber(a.Filler, 0) || !isNumber(b.Filler, 0) {
		return n.Arg(0), n.Arg(1), nil
	}
	return a.X, b.X, &a
}

// softmaxOf returns the Softmax that gives weights, or nil if something else needs it and so has it stored anyway.
func softmaxOf(weights *ir.Node, uses map[*ir.Node]int) (*ir.Node, ir.AttentionForm) {
	form, users := ir.PlainSoftmax, 1
	if weights.Op == ir.Reshape && sameMatrices(weights, weights.Arg(0)) && uses[weights] == 1 {
		weights = weights.Arg(0)
	}
	if weights.Op == ir.Select && uses[weights] == 1 {
		isNaN, kept := weights.Arg(0), weights.Arg(2)
		if zero, ok := floatConstant(weights.Arg(1)); !ok || math.Float64bits(zero) != 0 ||
			isNaN.Op != ir.NotEqual || isNaN.Arg(0) != kept || isNaN.Arg(1) != kept || uses[isNaN] != 1 {
			return nil, 0
		}
		weights, form, users = kept, ir.GuardedSoftmax, 3
	}
	if weights.Op != ir.Softmax || uses[weights] != users {
		return nil, 0
	}
	return weights, form
}

// queriesAndKeys gives a product's arguments the batch axes of dims, among which its own axes lie at to.
func queriesAndKeys(product *ir.Node, dims, to []int) (q, k *ir.Node) {
	// The last free axis of the weights is the query, and the others join the batch.
	rank := len(dims)
	outer, query, key := dims[:rank-2], rank-2, rank-1
	ofQ, ofK := product.DotAxes()
	q, k, ofQ, ofK = product.Arg(0), product.Arg(1), ir.Pick(to, ofQ), ir.Pick(to, ofK)
	if slices.Contains(ofQ, key) {
		q, k, ofQ, ofK = k, q, ofK, ofQ
	}
	if slices.Contains(ofQ, key) || slices.Contains(ofK, query) {
		return nil, nil
	}
	ofK[slices.Index(ofK, key)] = rank - 2
	feature := q.Dims[q.Rank()-1]
	return ir.NewBroadcast(q, lists.Concat(outer, []int{dims[query], feature}), append(ofQ, rank-1)),
		ir.NewBroadcast(k, lists.Concat(outer, []int{dims[key], feature}), append(ofK, rank-1))
}

// withoutScale moves a constant factor of x into scale, which spares a pass over a cache of keys.
func withoutScale(x *ir.Node, scale **ir.Node) *ir.Node {
	return beneathViews(x, func(source *ir.Node) *ir.Node {
		if source.Op != ir.Mul && source.Op != ir.Div {
			return source
		}
		if factor, ok := floatConstant(source.Arg(1)); !ok || !isModerate(factor) {
			return source
		}
		*scale = rescaled(*scale, source.Op, uniform(source.Arg(1)))
		return source.Arg(0)
	})
}

// isModerate leaves alone a factor that is there to keep a product in range.
func isModerate(factor float64) bool { return 0x1p-10 <= factor && factor <= 0x1p10 }

// splitBatch undoes the joining of batch axes along which an operand repeats, such as
// the heads of a group that shares its keys. The operand then needs no copy.
func splitBatch(a *ir.AttentionArgs[*ir.Node]) {
	batch := a.Q.Dims[:a.Q.Rank()-2]
	operands := []**ir.Node{&a.Q, &a.K, &a.V, &a.Bias, &a.Mask}
	for _, operand := range operands {
		for x := *operand; x != nil && isRearrangement(x); x = x.Arg(0) {
			outer, repeats := x.Dims[:max(x.Rank()-2, 0)], x.Count() > x.Arg(0).Count()
			if repeats && len(outer) > len(batch) && ir.Product(outer) == ir.Product(batch) {
				batch = outer
			}
		}
	}
	for _, operand := range operands {
		if *operand != nil {
			*operand = withBatch(*operand, batch)
		}
	}
}

// withBatch reshapes all but the last two axes of x.
func withBatch(x *ir.Node, batch []int) *ir.Node {
	return ir.NewReshape(x, lists.Concat(batch, x.Dims[x.Rank()-2:]))
}

// sameMatrices reports whether a and b end with the same two sizes.
func sameMatrices(a, b *ir.Node) bool {
	return a.Rank() >= 2 && b.Rank() >= 2 && slices.Equal(a.Dims[a.Rank()-2:], b.Dims[b.Rank()-2:])
}

func isPlainProduct(n *ir.Node) bool {
	return n.Arg(0).Rank() == n.BatchAxes()+2 && n.Arg(1).Rank() == n.BatchAxes()+2
}
