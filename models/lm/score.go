package lm

import (
	"context"

	"github.com/tenon-ml/tenon"
)

// Logits returns {seq, vocab}, on the CPU: in row i, the logits for the token after ids[i].
func (m *Model) Logits(ctx context.Context, ids []int32) (tenon.Tensor, error) {
	var parts []tenon.Tensor
	err := m.eachLogits(ctx, ids, func(logits tenon.Tensor, from, to int) error {
		part := logits.To(tenon.DefaultDevice()) // a device would compile the slice for each length
		parts = append(parts, part.Slice(Seq, 0, to-from))
		return tenon.Eval(ctx, part)
	})
	if err != nil {
		return tenon.Tensor{}, err
	}
	all := tenon.Concat(Seq, parts...)
	return all, tenon.Eval(ctx, all)
}

// LogProbabilities returns, for each token but the first, the natural logarithm of its probability after
// those before it. The perplexity is the exponential of minus their mean. It never holds all the logits.
func (m *Model) LogProbabilities(ctx context.Context, ids []int32) ([]float32, error) {
	var scores []float32
	err := m.eachLogits(ctx, ids, func(logits tenon.Tensor, from, _ int) error {
		defer tenon.Release(logits)
		next := make([]int32, logits.Size(Seq))
		count := copy(next, ids[from+1:])
		chosen := logits.Take(Vocab, tenon.Wrap(next).Named(Seq).To(logits.Device())).Sub(logits.LogSumExp(Vocab))
		values, err := tenon.Data[float32](chosen)
		if err == nil {
			scores = append(scores, values[:count]...)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return scores, nil
}

// eachLogits gives use the logits of each chunk ids[from:to], which padding may follow.
func (m *Model) eachLogits(ctx context.Context, ids []int32, use func(logits tenon.Tensor, from, to int) error) error {
	if err := m.checkTokens(0, ids); err != nil {
		return err
	}
	s := m.NewSequence()
	defer s.Release()
	s.sequence.planned = len(ids)
	for from := 0; from < len(ids); from = s.Len() {
		states, err := m.scheduler.read(ctx, s.sequence, ids[from:min(from+longestStep, len(ids))], true)
		if err != nil {
			return err
		}
		logits, err := m.logits.Call(ctx, states)
		tenon.Release(states)
		if err == nil {
			err = use(logits, from, s.Len())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
