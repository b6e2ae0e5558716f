package lm

import "github.com/tenon-ml/tenon"

var slot, valueChan = tenon.Name("slot"), tenon.Name("value")

// stateRoutes says where the sequences of a step find and leave their recurrent states.
type stateRoutes struct {
	// For each token: how many of its sequence precede it in the step, and the slots to read and to write.
	Offsets, From, To tenon.Tensor
}

func (r stateRoutes) named() stateRoutes {
	return stateRoutes{r.Offsets.Named(Seq), r.From.Named(Seq), r.To.Named(Seq)}
}

// Convolve returns the causal depthwise convolution of x {seq, chan} by weights {chan, tap}, both in F32.
// Each token sees only its own sequence, with zeros before the first.
func (s *Step) Convolve(layer int, x, weights tenon.Tensor) tenon.Tensor {
	if s.whole != nil {
		return s.whole.convolve(layer, x, weights)
	}
	history, taps := &s.storage.Histories[layer], s.layout.layers[layer].ConvTaps
	routes, lastRows := s.in.Routes.named(), s.in.LastRows.Named(member)
	// Along Tap, these count back from each token.
	offsets := routes.Offsets.Expand(Tap.Of(taps))
	back := tenon.Iota(offsets.SymbolicShape(), Tap)
	inStep := tenon.Iota(offsets.SymbolicShape(), Seq).Sub(back).MaximumScalar(0)
	inHistory := back.Sub(offsets).AddScalar(-1).MaximumScalar(0).Add(routes.From.MulScalar(float64(taps - 1)))
	window := tenon.Where(offsets.Less(back),
		history.Merge(row, slot, Tap).Take(row, inHistory), x.Rename(Seq, row).Take(row, inStep))

	latest := window.Slice(Tap, 0, taps-1).Take(Seq, lastRows).Permute(member, Tap, Chan)
	*history = history.Put(slot, routes.To.Take(Seq, lastRows), latest, tenon.Overwrite)
	return window.Mul(weights.Reverse(Tap)).Sum(Tap).Permute(Seq, Chan)
}

// DeltaRule runs the gated delta rule, in F32. For each token of a sequence, and each head along [Group],
//
//	S = exp(logDecay) × S;  S += k ⊗ beta × (v − kS);  result = qS
//
// q and k are {seq, group, chan}, already normalised and scaled. v and the result are {seq, group, chan} with a width
// of their own. logDecay and beta are {seq, group}.
func (s *Step) DeltaRule(layer int, q, k, v, logDecay, beta tenon.Tensor) tenon.Tensor {
	if s.whole != nil {
		return s.whole.deltaRule(layer, q, k, v, logDecay, beta)
	}
	type progress struct{ Token, States, Results tenon.Tensor }
	matrices, decay := &s.storage.Matrices[layer], logDecay.Exp()
	routes, count := s.in.Routes.named(), s.in.Lengths.Sum().Cast(tenon.I32)
	v = v.Rename(Chan, valueChan).Permute(Seq, Group, valueChan)
	reads := tenon.Where(routes.Offsets.EqualScalar(0), routes.From, routes.To)
	overlap := q.Mul(k).Sum(Chan)
	last := tenon.While(
		func(p progress) tenon.Tensor { return p.Token.Less(count) },
		func(p progress) progress {
			now := func(x tenon.Tensor) tenon.Tensor { return x.Take(Seq, p.Token) }
			state := p.States.DynamicSlice(slot.At(now(reads)), 1).Index(slot, 0)
			recall := func(x tenon.Tensor) tenon.Tensor { return state.Mul(now(x)).Sum(Chan).Mul(now(decay)) }
			change := now(v).Sub(recall(k)).Mul(now(beta))
			// The result comes from the old state too, so that the new one is only written.
			result := recall(q).Add(change.Mul(now(overlap)))
			next := state.Mul(now(decay)).Add(now(k).BroadcastTo(state.Shape()).Mul(change))
			return progress{
				Token:   p.Token.AddScalar(1),
				States:  p.States.DynamicUpdate(next, slot.At(now(routes.To))),
				Results: p.Results.DynamicUpdate(result, Seq.At(p.Token)),
			}
		},
		progress{tenon.Scalar(int32(0)), *matrices, tenon.Full(v.SymbolicShape(), 0)})
	*matrices = last.States
	return last.Results.Rename(valueChan, Chan)
}
