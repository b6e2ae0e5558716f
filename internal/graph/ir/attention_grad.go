package ir

import (
	"math"
	"slices"
)

// NewAttentionGrad returns the gradients of an Attention node's Q, K and V, without storing its scores.
//
// The arguments are those of the attention, then its result and that result's cotangent, and Ints is
// the attention's. The result is [batch..., n]: each entry's three gradients, flat and one after another.
func NewAttentionGrad(attention *Def, args []*Node, result, cotangent *Node) *Node {
	require(alikeDefs(attention, &result.Def) && alikeDefs(attention, &cotangent.Def), AttentionGrad, "arguments differ")
	batch, size := attention.Rank()-2, 0
	for _, x := range args[:3] {
		size += Product(x.Dims[batch:])
	}
	def := Def{Op: AttentionGrad, DType: attention.DType, Dims: append(slices.Clone(attention.Dims[:batch]), size), Ints: attention.Ints}
	return sized(def, slices.Concat(args, []*Node{result, cotangent})...)
}

func alikeDefs(a, b *Def) bool { return a.DType == b.DType && slices.Equal(a.Dims, b.Dims) }

// UnpackAttentionGrad returns the gradients of Q, K and V from a new AttentionGrad node.
func UnpackAttentionGrad(n *Node) (gradients []*Node) {
	batch, start := n.Rank()-1, 0
	for _, x := range n.Args()[:3] {
		size := Product(x.Dims[batch:])
		gradients, start = append(gradients, NewReshape(SliceAt(n, batch, start, size, 1), x.Dims)), start+size
	}
	return gradients
}

// queriesAtOnce keeps the decomposition's memory linear in the length.
const queriesAtOnce = 128

func decomposeAttentionGrad(n *Node) *Node {
	args, batch := n.Args(), n.Rank()-1
	a, result, cotangent := UnpackAttention(&n.Def, args), args[len(args)-2], args[len(args)-1]
	queries := a.Q.Dims[batch]
	if queries == 0 || a.K.Dims[batch] == 0 {
		return Like(n, 0)
	}
	var dq []*Node
	var dk, dv *Node
	for start := 0; start < queries; start += queriesAtOnce {
		rows := func(x *Node) *Node {
			if x == nil || queries <= queriesAtOnce {
				return x
			}
			return SliceAt(x, batch, start, min(queriesAtOnce, queries-start), 1)
		}
		block := a
		block.Q, block.Bias, block.Mask = rows(a.Q), rows(a.Bias), rows(a.Mask)
		if start > 0 {
			// Each block's work is stored before the next begins, so only one block's scores are alive.
			last := len(dq) - 1
			dq[last], dk, dv = NewCopy(dq[last]), NewCopy(dk), NewCopy(dv)
			block.Q = NewBarrier(block.Q, dq[last], dk, dv)
		}
		if a.QueryStart != nil && start > 0 {
			// Past the last key every start is alike, and capping it there keeps the sum from wrapping.
			capped := Apply(Min, a.QueryStart, IndexLike(a.QueryStart, a.K.Dims[batch]))
			block.QueryStart = Apply(Add, capped, IndexLike(capped, start))
		}
		weights, dScores := AttentionScoreGrad(block, rows(result), rows(cotangent))
		dScores = Apply(Mul, dScores, NewBroadcast(a.Scale, dScores.Dims, nil))
		dq = append(dq, NewDot(dScores, SwapLast(finitePart(a.K)), batch))
		dk = plus(dk, NewDot(SwapLast(dScores), SwapLast(finitePart(block.Q)), batch))
		dv = plus(dv, NewDot(SwapLast(weights), SwapLast(rows(cotangent)), batch))
	}
	parts := append(dq, dk, dv)
	for i, part := range parts {
		parts[i] = NewReshape(part, Resized(n.Dims, batch, Product(part.Dims[batch:])))
	}
	return NewConcat(batch, parts...)
}

func plus(sum, term *Node) *Node {
	if sum == nil {
		return term
	}
	return Apply(Add, sum, term)
}

// finitePart keeps a hidden NaN from meeting a weight of zero. A visible one has already spoilt the scores.
func finitePart(x *Node) *Node {
	return NewSelect(ApplyConst(Less, Apply(Abs, x), math.Inf(1)), x, Like(x, 0))
}

// AttentionScoreGrad returns attention's weights and the gradient of its scores, which is also that
// of its bias. Both are [batch..., query, key], and 0 where the query does not see the key.
func AttentionScoreGrad(a AttentionArgs[*Node], result, cotangent *Node) (weights, dScores *Node) {
	batch := result.Rank() - 2
	key := batch + 1
	scores, visible := attentionScores(a)
	onlyVisible := func(x *Node) *Node {
		if visible == nil {
			return x
		}
		return NewSelect(visible, x, Like(x, 0))
	}
	peak := NewStopGradient(NewReduce(MaxLoose, scores, key))
	peak = NewSelect(ApplyConst(Equal, peak, math.Inf(-1)), Like(peak, 0), peak)
	weights = Apply(ExpNonPositive, Apply(Sub, scores, Restore(peak, scores.Dims, key)))
	total := NewReduce(Add, weights, key)
	total = NewSelect(ApplyConst(Equal, total, 0), Like(total, 1), total)
	weights = onlyVisible(Apply(Mul, weights, Restore(reciprocal(total), scores.Dims, key)))

	expected := Restore(NewReduce(Add, Apply(Mul, result, cotangent), key), scores.Dims, key)
	return weights, Apply(Mul, weights, onlyVisible(Apply(Sub, NewDot(cotangent, a.V, batch), expected)))
}
