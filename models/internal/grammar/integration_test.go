//go:build integration

package grammar

import (
	"path"
	"testing"

	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/tokenizer"
)

const prose = `The committee met on Tuesday to review the proposal and agreed that the new bridge should be built ` +
	`further north where the river is narrow and the ground is firm`

var answers = []struct{ name, schema, text string }{
	{"object", `{"type":"object"}`,
		`{"title": "Minutes", "summary": "` + prose + `", "votes": {"for": 12, "against": 3}, "open": [true, null]}`},
	{"record", `{"type":"object","properties":{"name":{"type":"string","maxLength":60},
		"age":{"type":"integer","minimum":0,"maximum":130},"role":{"enum":["admin","member"]},
		"notes":{"type":"string","maxLength":200}},"required":["name","age","role","notes"]}`,
		`{"name": "Ada Lovelace", "age": 36, "role": "member", "notes": "` + prose + `"}`},
	{"formats", `{"type":"object","properties":{"at":{"format":"date-time"},"email":{"format":"email"},
		"url":{"format":"uri","maxLength":2083}}}`,
		`{"at": "2024-02-29T12:30:00Z", "email": "ada.lovelace@example.org", "url": "https://example.org/notes/1"}`},
	{"counted", `{"type":"string","pattern":"^[A-Za-z ]{1,200}$"}`, `"` + prose + `"`},
	// The worst kind: each token leads to a new state, which allows most of the vocabulary and has no shortcut.
	{"words", `{"type":"string","pattern":"^\\w+( \\w+){0,40}$"}`, `"` + prose + `"`},
}

// BenchmarkToken times Mask and Accept. With "first" it also compiles the schema, and finds no mask cached.
func BenchmarkToken(b *testing.B) {
	for _, name := range []string{"HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base"} {
		model := must(hub.Open(b.Context(), name, hub.Options{}))
		tok := must(tokenizer.Load(must(model.Path(b.Context(), "tokenizer.json"))))
		b.Run(path.Base(name)+"/index", func(b *testing.B) {
			for b.Loop() {
				must(NewVocabulary(tok))
			}
		})
		v := must(NewVocabulary(tok))
		logits := make([]float32, len(v.later))
		for _, answer := range answers {
			var ids []int32
			for _, id := range must(tok.Encode(answer.text, tokenizer.EncodeOptions{})).IDs {
				if v.later[id] != "" {
					ids = append(ids, id)
				}
			}
			for _, use := range []string{"first", "later"} {
				b.Run(path.Join(path.Base(name), answer.name, use), func(b *testing.B) {
					for b.Loop() {
						if use == "first" {
							v.recent = nil
						}
						m := must(v.Schema([]byte(answer.schema))).NewMatcher(true)
						for _, id := range ids {
							must(0, m.Mask(logits, nil))
							must(0, m.Accept(id))
						}
					}
					b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*len(ids)), "µs/token")
				})
			}
		}
	}
}
