package grammar

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// A Matcher follows one generation. It is for one goroutine at a time.
type Matcher struct {
	grammar *Grammar
	state   *state
	fresh   bool
	keys    keyScanner
	allowed bitset
}

// NewMatcher starts a text. Set fresh if its tokens are decoded with none before them,
// so that a SentencePiece decoder drops the first space.
func (g *Grammar) NewMatcher(fresh bool) *Matcher {
	return &Matcher{grammar: g, state: g.start, fresh: fresh && g.vocabulary.fresh != nil}
}

// Mask sets the logit of each token that cannot come next to -Inf. The tokens in ends stop generation,
// and are allowed only if the text may end. It fails if no token is allowed.
func (m *Matcher) Mask(logits []float32, ends []int32) error {
	v := m.grammar.vocabulary
	m.allowed = append(m.allowed[:0], m.grammar.mask(m.state, m.fresh)...)
	for len(m.allowed)*64 < len(logits) {
		m.allowed = append(m.allowed, 0)
	}
	if m.grammar.openKeys {
		for _, id := range v.quoted {
			if m.allowed.has(id) && m.keys.repeats(v.later[id]) {
				m.allowed.unset(id)
			}
		}
	}
	for _, id := range ends {
		switch {
		case id < 0 || int(id) >= len(logits):
		case m.MayEnd():
			m.allowed.set(id)
		default:
			m.allowed.unset(id)
		}
	}
	if applyMask(logits, m.allowed) == 0 {
		return errors.New("no token of the model can continue the " + m.grammar.source.kind)
	}
	return nil
}

var allBarred = slices.Repeat([]float32{float32(math.Inf(-1))}, 64)

// applyMask returns the number of logits that it left.
func applyMask(logits []float32, allowed bitset) int {
	left := len(logits)
	for start := 0; start < len(logits); start += 64 {
		chunk := logits[start:min(start+64, len(logits))]
		if allowed[start/64] == 0 {
			left -= copy(chunk, allBarred)
			continue
		}
		for barred := ^allowed[start/64] & (math.MaxUint64 >> (64 - len(chunk))); barred != 0; barred &= barred - 1 {
			chunk[bits.TrailingZeros64(barred)] = allBarred[0]
			left--
		}
	}
	return left
}

// Accept adds a token, which is not one that stops generation, to the text. After an error the Matcher is unchanged.
func (m *Matcher) Accept(id int32) error {
	g, v := m.grammar, m.grammar.vocabulary
	if id < 0 || int(id) >= len(v.later) || v.later[id] == "" {
		return fmt.Errorf("token %d has no text, so the %s does not allow it", id, g.source.kind)
	}
	token := v.later[id]
	if m.fresh {
		token = v.first[id]
	}
	next := g.read(m.state, token)
	if next == dead || g.openKeys && m.keys.repeats(token) {
		return fmt.Errorf("the %s does not allow token %d here", g.source.kind, id)
	}
	if g.openKeys {
		m.keys.read(token)
	}
	m.state, m.fresh = next, false
	return nil
}

// MayEnd reports whether the text so far is complete.
func (m *Matcher) MayEnd() bool { return m.state.complete }

// MustEnd reports whether the text is complete and nothing can follow, so that generation can stop without a step.
func (m *Matcher) MustEnd() bool {
	if !m.MayEnd() {
		return false
	}
	for b := range 256 {
		if m.grammar.read(m.state, string([]byte{byte(b)})) != dead {
			return false
		}
	}
	return true
}

func (g *Grammar) read(s *state, text string) *state {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := 0; i < len(text) && s != dead; i++ {
		s = g.automaton.follow(s, text[i])
	}
	return s
}
