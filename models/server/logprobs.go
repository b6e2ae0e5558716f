package server

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/models/lm"
)

// leastLogprob stands for a probability of 0, as in OpenAI's answers. JSON has no infinity.
const leastLogprob = -9999

type logprob struct {
	Token   string    `json:"token"`
	Bytes   []int     `json:"bytes"`
	Logprob float64   `json:"logprob"`
	Top     []logprob `json:"top_logprobs,omitzero"`
}

func logprobOf(t lm.Token) logprob {
	bytes := make([]int, len(t.Text))
	for i := range bytes {
		bytes[i] = int(t.Text[i])
	}
	return logprob{Token: tokenText(t), Bytes: bytes, Logprob: max(t.LogProbability, leastLogprob)}
}

// tokenText spells out a token that is part of a character, which a JSON string cannot hold.
func tokenText(t lm.Token) string {
	if utf8.ValidString(t.Text) {
		return t.Text
	}
	var spelled strings.Builder
	for _, b := range []byte(t.Text) {
		fmt.Fprintf(&spelled, `\x%02x`, b)
	}
	return "bytes:" + spelled.String()
}

func chatLogprobs(tokens []lm.Token) object {
	content := make([]logprob, len(tokens))
	for i, t := range tokens {
		content[i] = logprobOf(t)
		content[i].Top = make([]logprob, len(t.Alternatives))
		for j, other := range t.Alternatives {
			content[i].Top[j] = logprobOf(other)
		}
	}
	return object{"content": content, "refusal": nil}
}

// completionLogprobs has the older form. Its offsets count characters from the start of the choice.
func completionLogprobs(c *choice, tokens []lm.Token) object {
	texts, values := make([]string, len(tokens)), make([]float64, len(tokens))
	offsets, top := make([]int, len(tokens)), make([]map[string]float64, len(tokens))
	for i, t := range tokens {
		texts[i], values[i], offsets[i] = tokenText(t), max(t.LogProbability, leastLogprob), c.characters
		top[i] = map[string]float64{texts[i]: values[i]}
		for _, other := range t.Alternatives {
			if _, taken := top[i][tokenText(other)]; !taken {
				top[i][tokenText(other)] = max(other.LogProbability, leastLogprob)
			}
		}
		for _, b := range []byte(t.Text) {
			if utf8.RuneStart(b) {
				c.characters++
			}
		}
	}
	return object{"tokens": texts, "token_logprobs": values, "top_logprobs": top, "text_offset": offsets}
}
