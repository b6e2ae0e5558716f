package ir

import (
	"math"

	"github.com/tenon-ml/tenon/internal/base/lists"
)

// NewAttentionGrad returns the gradients of an Attention node's Q, K and V, without storing its scores.
// Its arguments are the attention's, and then that one's result and the result's cotangent.
func NewAttentionGrad(attention *Def, args []*Node, result, cotangent *Node) []*Node {
	want := attention.Type()
	require(want.Equal(result.Type()) && want.Equal(cotangent.Type()), AttentionGrad, "arguments differ")
	a := UnpackAttention(attention, args)
	require(a.Pages == nil, AttentionGrad, "pages must be gathered")
	def := Def{Op: AttentionGrad, Results: TypesOf(a.Q, a.K, a.V), Attrs: attention.Attrs}
	return NewResults(def, lists.Concat(args, []*Node{result, cotangent})...)
}

// queriesAtOnce keeps the decomposition's memory linear in the length.
const queriesAtOnce = 128

func decomposeAttentionGrad(n *Node) *Node {
	args, batch := n.Args(), n.Arg(0).Rank()-2
	a, result, cotangent := UnpackAttention(&n.Def, args), args[len(args)-2], args[len(args)-1]
	queries := SizeOf(a.Q, batch).Int()
	Fix(a.K, batch)
	if queries == 0 || a.K.Dims[batch] == 0 {
		return NewBundle(Like(a.Q, 0), Like(a.K, 0), Like(a.V, 0))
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
		block.KeyFrom, block.KeyTo = rows(a.KeyFrom), rows(a.KeyTo)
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
		if a.Softcap != 0 {
			share := finitePart(cappedShare(block))
			dScores = Apply(Mul, dScores, Apply(Sub, Like(share, 1), Apply(Mul, share, share)))
		}
		dScores = Apply(Mul, dScores, NewBroadcast(a.Scale, dScores.Dims, nil))
		dq = append(dq, NewDot(dScores, SwapLast(finitePart(a.K)), batch))
		dk = plus(dk, NewDot(SwapLast(dScores), SwapLast(finitePart(block.Q)), batch))
		dv = plus(dv, NewDot(SwapLast(weights), SwapLast(rows(cotangent)), batch))
	}
	return NewBundle(NewConcat(batch, dq...), dk, dv)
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
