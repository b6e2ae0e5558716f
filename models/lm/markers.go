package lm

import (
	"github.com/tenon-ml/tenon/models/internal/markup"
	"github.com/tenon-ml/tenon/tokenizer"
)

const noToken = -1

// markers are the control tokens that give an answer its parts. Text that spells one is not that token.
type markers struct {
	reasoningOpen, reasoningClose int32
	label                         string
	gaps                          []int32 // the line breaks that a model puts after its reasoning

	calls                        *markup.Calls // nil without tools
	callOpen, callClose, nameEnd int32
	inner                        map[int32]string
}

var noMarkers = markers{
	reasoningOpen: noToken, reasoningClose: noToken, callOpen: noToken, callClose: noToken, nameEnd: noToken,
}

func (m *Model) findMarkers(t *tokenizer.Tokenizer, template *tokenizer.ChatTemplate, tools bool) (markers, error) {
	id := func(token string) int32 {
		if id, ok := t.ID(token); ok && token != "" && !m.outside(id) {
			return id
		}
		return noToken
	}
	has := func(token string) bool { return id(token) != noToken }
	found := noMarkers
	if r := markup.ReasoningOf(has); r != nil {
		found.reasoningOpen, found.reasoningClose, found.label = id(r.Open), id(r.Close), r.Label
		for _, gap := range []string{"\n", "\n\n"} {
			encoding, err := t.Encode(gap, tokenizer.EncodeOptions{OmitSpecial: true})
			if err == nil && len(encoding.IDs) == 1 && !m.outside(encoding.IDs[0]) {
				found.gaps = append(found.gaps, encoding.IDs[0])
			}
		}
	}
	if !tools {
		return found, nil
	}
	calls := markup.CallsOf(template.Source(), has)
	if calls == nil {
		return found, invalid("the model cannot call tools: its chat template has no known form for them")
	}
	found.calls, found.inner = calls, map[int32]string{}
	found.callOpen, found.callClose, found.nameEnd = id(calls.Open), id(calls.Close), id(calls.NameEnd)
	for token, mark := range calls.Inner {
		found.inner[id(token)] = mark
	}
	return found, nil
}
