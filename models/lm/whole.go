package lm

import "github.com/tenon-ml/tenon"

// whole mixes the tokens of a [Step] that holds all of each sequence. It needs no cache, and can be differentiated.
type whole struct {
	layers             []LayerCache
	positions, lengths tenon.Tensor
	keys, values       []tenon.Tensor // by layer, for those that share them
}

func (m *Model) wholeStep(b Batch) *Step {
	count := len(m.layers)
	w := &whole{
		layers: m.layers, positions: b.Positions.Named(Seq), lengths: b.Lengths.Named(member),
		keys: make([]tenon.Tensor, count), values: make([]tenon.Tensor, count),
	}
	s := &Step{IDs: b.IDs.Named(Seq), Positions: w.positions, whole: w}
	if m.spec.LongAfter > 0 {
		owners := w.positions.EqualScalar(0).Cast(tenon.I32).CumSum(Seq).AddScalar(-1)
		s.Long = w.lengths.Take(member, owners).GreaterScalar(float64(m.spec.LongAfter))
	}
	return s
}

func (w *whole) attend(layer int, q, k, v tenon.Tensor, o AttendOptions) tenon.Tensor {
	if k != (tenon.Tensor{}) {
		w.keys[layer], w.values[layer] = k.Rename(Seq, key), v.Rename(Seq, key)
	}
	return tenon.Attention(q, w.keys[layer], w.values[layer], Seq, key, Chan, tenon.AttentionOptions{
		Scale: o.Scale, Softcap: o.Softcap, Window: w.layers[layer].Window, Causal: true, Lengths: w.lengths,
	})
}

func (w *whole) convolve(layer int, x, weights tenon.Tensor) tenon.Tensor {
	positions := w.positions.Expand(Tap.Of(w.layers[layer].ConvTaps))
	back := tenon.Iota(positions.SymbolicShape(), Tap)
	rows := tenon.Iota(positions.SymbolicShape(), Seq).Sub(back).MaximumScalar(0)
	window := tenon.Where(positions.Less(back), x.Const(0), x.Rename(Seq, row).Take(row, rows))
	return window.Mul(weights.Reverse(Tap)).Sum(Tap).Permute(Seq, Chan)
}

func (w *whole) deltaRule(layer int, q, k, v, logDecay, beta tenon.Tensor) tenon.Tensor {
	type token struct{ Q, K, V, Decay, Beta tenon.Tensor }
	c := w.layers[layer]
	// The first token of a sequence forgets the one before.
	decay := tenon.Where(w.positions.EqualScalar(0), logDecay.Const(0), logDecay.Exp())
	matrices := tenon.NewShape(tenon.F32, c.DeltaHeads, c.DeltaKeyWidth, c.DeltaValueWidth).Named(Group, Chan, valueChan)
	_, results := tenon.Scan(func(state tenon.Tensor, t token) (next, result tenon.Tensor) {
		state = state.Mul(t.Decay)
		change := t.V.Sub(state.Mul(t.K).Sum(Chan)).Mul(t.Beta)
		next = state.Add(t.K.BroadcastTo(matrices).Mul(change))
		return next, next.Mul(t.Q).Sum(Chan)
	}, tenon.Full(matrices, 0), token{q, k, v.Rename(Chan, valueChan), decay, beta}, Seq)
	return results.Rename(valueChan, Chan)
}
