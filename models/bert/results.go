package bert

import "github.com/tenon-ml/tenon"

// finishing is the encoder's result, and the task that it is for.
type finishing struct {
	States states
	Task   string
}

// result gives a row for each text: its vector or its scores, or the logits {seq, class} of its tokens.
func (m *Model) result(f finishing) tenon.Tensor {
	s := f.States.completed()
	if f.Task == "embed" {
		return m.pooler.apply(s)
	}
	logits := m.logits(m.network, pass{config: m.config}, s)
	switch f.Task {
	case "rerank":
		return m.rankBy(logits)
	case "classify":
		return m.config.Scores(logits, Class)
	case "entities":
		return logits.Softmax(Class)
	}
	return logits
}

// logits returns nothing for a model that embeds.
func (m *Model) logits(n network, p pass, s states) tenon.Tensor {
	switch {
	case m.pooler.scores:
		return m.pooler.apply(s).Rename(D, Class)
	case n.Head == nil:
		return tenon.Tensor{}
	case !m.hasTextHead():
		return n.Head.apply(p, s.X).Permute(Batch, Seq, Class)
	case m.config.headTakesMean:
		return n.Head.apply(p, s.mean())
	}
	return n.Head.apply(p, s.first())
}

// needsOnlyFirsts reports whether the model's results depend only on the last state of each text's first token.
func (m *Model) needsOnlyFirsts() bool {
	if m.network.Head != nil {
		return m.hasTextHead() && !m.config.headTakesMean
	}
	return len(m.pooler.modes) == 1 && m.pooler.modes[0] == "cls" && absent(m.skipped())
}

// skipped returns how many of a text's tokens pooling leaves out, or nothing if it takes them all.
func (m *Model) skipped() tenon.Tensor {
	if !m.pooler.skipsPrompt || m.text.prompt == "" {
		return tenon.Tensor{}
	}
	return tenon.FromSlice([]float32{float32(len(m.text.opening))}).Reshape()
}
