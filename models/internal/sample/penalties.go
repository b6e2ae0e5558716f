package sample

// Penalties change logits by the tokens so far. Its fields are those of lm.GenerateOptions.
type Penalties struct {
	Bias                            map[int32]float64
	Repetition, Presence, Frequency float64

	counts map[int32]int // in the output; 0 for a token that is only in the prompt
}

// Start comes before the other methods.
func (p *Penalties) Start(prompt []int32) {
	p.counts = map[int32]int{}
	if p.Repetition == 0 {
		p.Repetition = 1
	}
	if p.Repetition != 1 {
		for _, id := range prompt {
			p.counts[id] = 0
		}
	}
}

// Add counts a token of the output.
func (p *Penalties) Add(id int32) {
	if p.Repetition != 1 || p.Presence != 0 || p.Frequency != 0 {
		p.counts[id]++
	}
}

// Apply adds the bias first, as transformers does.
func (p *Penalties) Apply(logits []float32) {
	for id, bias := range p.Bias {
		logits[id] += float32(bias)
	}
	for id, count := range p.counts {
		if logits[id] > 0 {
			logits[id] /= float32(p.Repetition)
		} else {
			logits[id] *= float32(p.Repetition)
		}
		if count > 0 {
			logits[id] -= float32(p.Presence + p.Frequency*float64(count))
		}
	}
}
