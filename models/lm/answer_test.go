package lm_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

var controlTokens = strings.Fields(`<end> <think> </think> <tool_call> </tool_call> <|tool_call> <tool_call|> <|"|>
	<|channel> <channel|> <|tool_call_start|> <|tool_call_end|> [TOOL_CALLS] [ARGS] [CALL_ID] <|tool_call|>
	<|/tool_call|> <|python_tag|>`)

const ascii = 128

// speller returns a model with a token for each ASCII character and each control token that is not left out.
// Its template is the last message and then ending. The sign is in a comment, to name its family.
func speller(sign, ending string, without ...string) *lm.Model {
	vocabulary, added := map[string]int{}, []any{}
	for char := range ascii {
		vocabulary[string(rune(char))] = char
	}
	for _, token := range controlTokens {
		if !slices.Contains(without, token) {
			vocabulary[token] = len(vocabulary)
			added = append(added, map[string]any{"content": token, "special": !strings.Contains(token, "think")})
		}
	}
	spec := specOf(len(vocabulary), 600)
	spec.StopTokens = []int32{ascii}
	spec.Tokenizer = func() (*tokenizer.Tokenizer, error) {
		return tokenizer.Parse(fmt.Appendf(nil,
			`{"added_tokens": %s, "model": {"type": "BPE", "vocab": %s, "merges": []}, "decoder": {"type": "Fuse"}}`,
			must(json.Marshal(added)), must(json.Marshal(vocabulary))))
	}
	spec.ChatTemplate = func() (*tokenizer.ChatTemplate, error) {
		return tokenizer.ParseChatTemplate("{# "+sign+" #}{{ messages[-1].content }}"+ending, nil)
	}
	return must(lm.New(counter{spec.VocabSize}, spec))
}

// saying makes a model prefer a script, and then its stop token. A ~ keeps a control token from being found.
func saying(model *lm.Model, script string) lm.GenerateOptions {
	ids := must(must(model.Tokenizer()).Encode(script, tokenizer.EncodeOptions{})).IDs
	ids = slices.DeleteFunc(ids, func(id int32) bool { return id == '~' })
	return lm.GenerateOptions{Stats: new(lm.Stats), AdjustLogits: func(generated []int32, logits []float32) error {
		clear(logits)
		logits[ascii] = 100
		if len(generated) < len(ids) {
			logits[ids[len(generated)]] = 200
		}
		return nil
	}}
}

var (
	question = []tokenizer.Message{{Role: "user", Content: "Hi"}}
	tools    = []tokenizer.Tool{{Name: "f"}, {Name: "fg", Parameters: []byte(`{
		"properties": {"s": {"type": "string", "maxLength": 3}, "n": {"$ref": "#/$defs/n"}},
		"required": ["s", "n"], "additionalProperties": false, "$defs": {"n": {"enum": [1, 2]}}}`)}}
)

// summary is the answer as reasoning|text|calls.
func summary(t *testing.T, model *lm.Model, o lm.AnswerOptions) string {
	var answer tokenizer.Message
	for _, piece := range must(collect(model.Answer(t.Context(), question, o))) {
		piece.AddTo(&answer)
	}
	text := answer.Reasoning + "|" + answer.Content + "|"
	for _, call := range answer.ToolCalls {
		text += call.Name + call.Arguments
		if len(call.ID) != 9 || o.Stats.Finish != lm.FinishToolCalls {
			t.Errorf("%+v finished with %q", call, o.Stats.Finish)
		}
	}
	return text
}

func TestAnswersAreParsed(t *testing.T) {
	const call = `{"name": "f", "arguments": {"a": 1}}`
	for sign, cases := range map[string][][2]string{
		"<tool_call>": {
			{" plain \n", "| plain \n|"},
			{"<think>\nhm\n\nso\n</think>\n\nyes", "hm\n\nso|yes|"},
			{"<think>\nunfinished", "unfinished||"},
			{"<th~ink>typed</th~ink>", "|<think>typed</think>|"},
			{"<think>a</th~ink>b</think>c<think>", "a</think>b|c<think>|"},
			{"Well.\n<tool_call>\n" + call + "\n</tool_call>\n<tool_call>" + call, `|Well.|f{"a": 1}f{"a": 1}`},
			{"<tool_~call>" + call + "</tool_~call>", "|<tool_call>" + call + "</tool_call>|"},
			{`<tool_call>{"name": "f", "arguments": {"a": "</tool_~call>"}}</tool_call>`, `||f{"a": "</tool_call>"}`},
			{`<tool_call>{"arguments": "{\"a\": 1}", "name": "f"}</tool_call>`, `||f{"a": 1}`},
			{`<tool_call>{"name": "other"}</tool_call>`, `|{"name": "other"}|`},
			{`<tool_call>{"name": "f", "arg`, `|{"name": "f", "arg|`},
		},
		"<parameter=": {
			{"<tool_call>\n<function=fg>\n<parameter=s>\n12\n</parameter>\n<parameter=n>\n12\n</parameter>\n" +
				"<parameter=b>\nTrue\n</parameter>\n<parameter=t>\n a\n</parameter>b\n</parameter>\n</function>\n</tool_call>",
				`||fg{"s":"12","n":12,"b":true,"t":" a\n</parameter>b"}`},
		},
		"<|tool_call>": {
			{`<|tool_call>call:f{a:[1,{b:true}],c:<|"|>x,"}<|~"|><|"|>}<tool_call|>`,
				`||f{"a":[1,{"b":true}],"c":"x,\"}<|\"|>"}`},
		},
		"<|tool_list_start|>": {
			{`<|tool_call_start|>[f(), fg(s='it's\n', n=-1.5, o={"k": (None, "\u00e9")})]<|tool_call_end|> Done`,
				`|Done|f{}fg{"s":"it's\n","n":-1.5,"o":{"k":[null,"é"]}}`},
		},
		"[TOOL_CALLS]":  {{"[TOOL_CALLS][" + call + ", " + call + "]", `||f{"a": 1}f{"a": 1}`}},
		"[ARGS]":        {{`[TOOL_CALLS]f[ARGS]{"a": 1}[TOOL_CALLS]fg[CALL_ID]x[ARGS]{}`, `||f{"a": 1}fg{}`}},
		"<|tool_call|>": {{"<|tool_call|>[" + call + "]", `||f{"a": 1}`}},
		"<|/tool|>": {
			{"<|tool_call|>[" + call + "]<|/tool_call|>", `||f{"a": 1}`},
			{"functools[" + call + "]", `||f{"a": 1}`},
			{"Use functools for fun", "|Use functools for fun|"},
		},
		"ipython": {
			{`{"name": "f", "parameters": {"a": 1}}; {"name": "fg"}`, `||f{"a": 1}fg{}`},
			{"<|python_tag|>" + call, `||f{"a": 1}`},
			{`{"name": "Ann"}`, `|{"name": "Ann"}|`},
			{"Such as " + call, "|Such as " + call + "|"},
		},
	} {
		model := speller(sign, "")
		for _, c := range cases {
			if got := summary(t, model, lm.AnswerOptions{GenerateOptions: saying(model, c[0]), Tools: tools}); got != c[1] {
				t.Errorf("%q:\n got %q\nwant %q", c[0], got, c[1])
			}
		}
	}
}

func TestOtherWaysToMarkAnAnswer(t *testing.T) {
	const call = `<tool_call>{"name": "f"}</tool_call>`
	for _, c := range []struct {
		model        *lm.Model
		o            lm.AnswerOptions
		script, want string
	}{
		{speller("", "<think>\n"), lm.AnswerOptions{}, "hm</think> yes", "hm|yes|"},
		{speller("", "", "<think>"), lm.AnswerOptions{}, "<|channel>thought\nhm\n<channel|>yes", "hm|yes|"},
		{speller(call, "", "<tool_call>", "</tool_call>"), lm.AnswerOptions{Tools: tools}, "So " + call + call, "|So|f{}f{}"},
		{speller(call, ""), lm.AnswerOptions{Tools: tools, OneToolCall: true}, call + call, "||f{}"},
		{speller(call, ""), lm.AnswerOptions{Tools: tools, ToolChoice: lm.ToolChoiceNone}, "a" + call, "|a|"},
	} {
		c.o.GenerateOptions = saying(c.model, c.script)
		if got := summary(t, c.model, c.o); got != c.want {
			t.Errorf("%q: got %q, want %q", c.script, got, c.want)
		}
	}
}

func TestForcedCallsFitTheirSchema(t *testing.T) {
	valid := regexp.MustCompile(`(?s)\|\|(f\{\s*\}|fg\{\s*"s":\s*".*",\s*"n":\s*[12]\s*\})$`)
	models := []*lm.Model{speller("<tool_call>", "", "<tool_call>"), speller("<tool_call>", "<think>")}
	for sign := range strings.FieldsSeq("<parameter= <|tool_call> <|tool_list_start|> [ARGS] [TOOL_CALLS] ipython") {
		models = append(models, speller(sign, ""))
	}
	for i, model := range models {
		for seed, name := range []string{"", "", "f", "fg"} {
			o := lm.AnswerOptions{Tools: tools, ToolChoice: lm.ToolChoiceRequired, ToolName: name}
			o.GenerateOptions = lm.GenerateOptions{Temperature: 100, Seed: uint64(seed + 1), Stats: new(lm.Stats)}
			o.LogitBias = map[int32]float64{ascii + 2: 400} // it ends the reasoning soon
			if got := summary(t, model, o); !valid.MatchString(got) || name != "" && !strings.Contains(got, "|"+name+"{") {
				t.Errorf("model %d, %q: got %q", i, name, got)
			}
		}
	}
}

func TestAConstraintAppliesAfterTheReasoning(t *testing.T) {
	model := speller("<tool_call>", "")
	for script, want := range map[string]string{
		"<think>free text</think>\nno!":                        "free text|no|",
		"yes, and more":                                        "|yes|",
		"<think>a</think>yonder":                               "a|yes|",
		`<tool_call>` + "\n" + `{"name": "f", "arguments": {}`: "||f{}",
	} {
		o := lm.AnswerOptions{GenerateOptions: saying(model, script), Tools: tools}
		o.Pattern = "yes|no"
		if got := summary(t, model, o); got != want {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
	o := saying(model, "<think>a</think>true")
	if got := must(collect(model.Chat(t.Context(), question, o))); strings.Join(got, "") != "<think>a</think>true" {
		t.Errorf("Chat gave %q", got)
	}
	o.Schema = []byte(`{"type": "boolean"}`)
	got := must(collect(model.Chat(t.Context(), question, o)))
	if strings.Join(got, "") != "true" || o.Stats.Finish != lm.FinishStop || o.Stats.ReasoningTokens != 2 {
		t.Errorf("with a schema, Chat gave %q and %+v", got, o.Stats)
	}
	ids := must(collect(model.Generate(t.Context(), []int32{'a'}, lm.GenerateOptions{Pattern: "[x-z]{2}1"})))
	if !slices.Equal(ids, []int32("xy1")) {
		t.Errorf("Generate gave %q", ids)
	}
}

func TestStopStrings(t *testing.T) {
	model := speller("", "")
	for _, c := range []struct {
		stops  string
		most   int
		want   []string
		finish lm.FinishReason
	}{
		{"ac", 0, []string{"ab", "ab"}, lm.FinishStop},
		{"abac", 0, []string{"ab"}, lm.FinishStop},
		{"bacd ac c", 0, []string{"ab", "ab"}, lm.FinishStop},
		{"a", 0, nil, lm.FinishStop},
		{"cde", 0, []string{"a", "b", "a", "b", "a", "cd"}, lm.FinishStop},
		{"bax", 3, []string{"a", "ba"}, lm.FinishLength},
		{"ba", 3, []string{"a"}, lm.FinishStop},
	} {
		o := saying(model, "ababacd")
		o.Stop, o.MaxTokens = strings.Fields(c.stops), c.most
		got := must(collect(model.Complete(t.Context(), "x", o)))
		if strings.Join(got, "") != strings.Join(c.want, "") || o.Stats.Finish != c.finish {
			t.Errorf("%s: got %q and %q, want %q", c.stops, got, o.Stats.Finish, c.want)
		}
	}
	o := lm.AnswerOptions{GenerateOptions: saying(model, "<think>a\nb</think>\n\nc\nd")}
	o.Stop = []string{"\n"}
	if got := summary(t, model, o); got != "a\nb|c|" {
		t.Errorf("with reasoning: got %q", got)
	}
}

func TestLogProbabilitiesAreTheModels(t *testing.T) {
	spec := specOf(3, 9)
	spec.Tokenizer = speller("", "").Tokenizer
	o := lm.GenerateOptions{MaxTokens: 2, LogProbabilities: true, Alternatives: 2, LogitBias: map[int32]float64{0: 9}}
	pieces := must(collect(must(lm.New(dice{0.2, 0.3, 0.5}, spec)).Continue(t.Context(), []int32{1}, o)))
	var got []string
	for _, piece := range pieces {
		for _, token := range append(piece.Tokens, piece.Tokens[0].Alternatives...) {
			got = append(got, fmt.Sprintf("%d %x %.4f", token.ID, token.Text, math.Exp(token.LogProbability)))
		}
	}
	if want := slices.Repeat([]string{"0 00 0.2000", "2 02 0.5000", "1 01 0.3000"}, 2); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnswerRefusesBadOptions(t *testing.T) {
	model, with := speller("<tool_call>", ""), func(o lm.GenerateOptions) lm.AnswerOptions {
		return lm.AnswerOptions{GenerateOptions: o}
	}
	unsupported := []tokenizer.Tool{{Name: "f", Parameters: []byte(`{"unevaluatedProperties": false}`)}}
	fail := func([]int32, []float32) error { return errors.New("from the hook") }
	for want, o := range map[string]lm.AnswerOptions{
		"min-p":                     with(lm.GenerateOptions{MinP: 2}),
		"repetition":                with(lm.GenerateOptions{RepetitionPenalty: -1}),
		"a stop string":             with(lm.GenerateOptions{Stop: []string{""}}),
		"not both":                  with(lm.GenerateOptions{Schema: []byte("{}"), Pattern: "a"}),
		"token 999 has a bias":      with(lm.GenerateOptions{LogitBias: map[int32]float64{999: 1}}),
		"from the hook":             with(lm.GenerateOptions{AdjustLogits: fail}),
		"there are none":            {ToolChoice: lm.ToolChoiceRequired},
		"not among the tools":       {Tools: tools, ToolName: "g"},
		"two tools":                 {Tools: slices.Repeat(tools, 2)},
		"a tool's name":             {Tools: []tokenizer.Tool{{Name: `a"b`}}},
		"1 to 128 letters":          {Tools: []tokenizer.Tool{{Name: strings.Repeat("é", 129)}}},
		"unevaluatedProperties":     {Tools: unsupported, ToolName: "f"},
		`"f" are not a JSON object`: {Tools: []tokenizer.Tool{{Name: "f", Parameters: []byte("[]")}}},
	} {
		pieces, err := collect(model.Answer(t.Context(), question, o))
		if len(pieces) > 0 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	_, err := collect(speller("", "").Answer(t.Context(), question, lm.AnswerOptions{Tools: tools}))
	if err == nil || !strings.Contains(err.Error(), "cannot call tools") {
		t.Errorf("a template without tools: got %v", err)
	}
}
