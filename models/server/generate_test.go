package server_test

import (
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/server"
)

func with(request object, changes string) object {
	request = maps.Clone(request)
	must(0, json.Unmarshal([]byte(changes), &request))
	return request
}

func TestEachFieldReachesTheModel(t *testing.T) {
	m := decoder(t, `{"do_sample": true, "temperature": 0.7, "top_k": 20, "top_p": 0.9, "repetition_penalty": 1.1}`)
	s := serve(t, named{"m": m}, server.Options{})
	published := lm.GenerateOptions{
		Temperature: 0.7, TopK: 20, TopP: 0.9, RepetitionPenalty: 1.1, MaxTokens: 40, Seeded: true,
	}
	usual := completed(t, m, "Hello", published)
	for changes, change := range map[string]func(*lm.GenerateOptions){
		`{"top_p": null, "user": "a"}`: nil,
		`{"seed": -7}`:                 func(o *lm.GenerateOptions) { o.Seed = math.MaxUint64 - 6 },
		`{"temperature": 0}`:           func(o *lm.GenerateOptions) { *o = o.Greedy() },
		`{"top_p": 0}`:                 func(o *lm.GenerateOptions) { *o = o.Greedy() },
		`{"temperature": 1.9}`:         func(o *lm.GenerateOptions) { o.Temperature = 1.9 },
		`{"top_p": 0.3}`:               func(o *lm.GenerateOptions) { o.TopP = 0.3 },
		`{"top_k": -1}`:                func(o *lm.GenerateOptions) { o.TopK = 0 },
		`{"min_p": 0.8}`:               func(o *lm.GenerateOptions) { o.MinP = 0.8 },
		`{"max_tokens": 3}`:            func(o *lm.GenerateOptions) { o.MaxTokens = 3 },
		`{"presence_penalty": -2}`:     func(o *lm.GenerateOptions) { o.PresencePenalty = -2 },
		`{"frequency_penalty": -2}`:    func(o *lm.GenerateOptions) { o.FrequencyPenalty = -2 },
		`{"repetition_penalty": 3}`:    func(o *lm.GenerateOptions) { o.RepetitionPenalty = 3 },
		`{"logit_bias": {"33": 100}}`:  func(o *lm.GenerateOptions) { o.LogitBias = map[int32]float64{33: 100} },

		toJSON(object{"stop": usual[5:7]}): func(o *lm.GenerateOptions) { o.Stop = []string{usual[5:7]} },
	} {
		o := published
		if change != nil {
			change(&o)
		}
		text, answer := completed(t, m, "Hello", o), answered(t, m, "Hello", o)
		if change != nil && text == usual {
			t.Errorf("%s changes nothing, so this tests nothing", changes)
		}
		for _, stream := range []bool{false, true} {
			request := with(object{"seed": 0, "max_tokens": 40, "stream": stream}, changes)
			got := slices.Concat(
				s.succeed(completionsPath, with(request, `{"prompt": "Hello"}`)).texts(),
				s.succeed(chatPath, with(request, toJSON(object{"messages": user("Hello")}))).texts())
			if want := []string{text, answer}; !slices.Equal(got, want) {
				t.Errorf("%v: got %q, want %q", request, got, want)
			}
		}
	}
}

func TestChoicesAndUsage(t *testing.T) {
	m := decoder(t, "{}")
	s := serve(t, named{"m": m}, server.Options{})
	o := lm.GenerateOptions{MaxTokens: 16}
	a, b := completed(t, m, "AB", o), completed(t, m, "xyz", o)
	r := s.succeed(completionsPath, `{"prompt": [[33, 34], "xyz"], "n": 5}`)
	want := slices.Concat(slices.Repeat([]string{a}, 5), slices.Repeat([]string{b}, 5))
	if !slices.Equal(r.texts(), want) || r.Usage.Prompt != 5 || r.Usage.Completion != 160 || r.Usage.Total != 165 {
		t.Errorf("got %s, want %q", r.raw, want)
	}

	drawn := object{"messages": user("Hi"), "n": 3, "seed": 1, "temperature": 1, "max_completion_tokens": 9}
	drawn["logit_bias"] = object{"97": -100} // which would end the turn
	whole := s.succeed(chatPath, drawn)
	streamed := s.succeed(chatPath, with(drawn, `{"stream": true, "stream_options": {"include_usage": true}}`))
	if texts := whole.texts(); len(slices.Compact(texts)) != 3 || !slices.Equal(streamed.texts(), texts) {
		t.Errorf("the choices are %q, and streamed %q", texts, streamed.texts())
	}
	events, done := streamed.events()
	last := events[len(events)-1]
	if !done || len(last.Choices) != 0 || last.Usage.Total != whole.Usage.Total || last.Object != "chat.completion.chunk" ||
		strings.Count(streamed.raw, `"finish_reason":"length"`) != 3 || strings.Count(streamed.raw, `"role"`) != 3 {
		t.Errorf("the stream is %s", streamed.raw)
	}
}

func TestASecondTurnReportsCachedTokens(t *testing.T) {
	s := serve(t, named{"m": decoder(t, "{}")}, server.Options{})
	opening := strings.Repeat("A long story. ", 25)
	first := s.succeed(chatPath, object{"messages": user(opening), "max_tokens": 1}).Usage
	second := s.succeed(chatPath, object{"messages": user(opening + "And?"), "max_tokens": 1}).Usage
	if cached := second.Details.Cached; first.Details.Cached != 0 || cached < len(opening)/2 || cached >= second.Prompt {
		t.Errorf("got %+v and then %+v", first, second)
	}
}

func TestLogprobs(t *testing.T) {
	m := decoder(t, "{}")
	s := serve(t, named{"m": m}, server.Options{})
	var want []float64
	o := lm.GenerateOptions{MaxTokens: 3, LogProbabilities: true, LogitBias: map[int32]float64{33: 100}}
	for piece, err := range m.Language.Continue(t.Context(), []int32{1}, o) {
		for _, token := range must(piece, err).Tokens {
			want = append(want, token.LogProbability)
		}
	}
	request := object{"max_tokens": 3, "logit_bias": object{"33": 100}}
	got := s.succeed(completionsPath, with(request, `{"prompt": [1], "logprobs": 0}`)).Choices[0].Logprobs
	if !near(got.Values, want) || strings.Join(got.Tokens, "") != "AAA" || !slices.Equal(got.Offsets, []int{0, 1, 2}) {
		t.Errorf("got %+v, want %v", got, want)
	}
	request["messages"] = user("Hi")
	content := s.succeed(chatPath, with(request, `{"logprobs": true, "top_logprobs": 2}`)).Choices[0].Logprobs.Content
	if len(content) != 3 || content[0].Token != "A" || len(content[0].Top) != 2 ||
		content[0].Top[0].Logprob < content[0].Top[1].Logprob || content[0].Top[0].Logprob >= 0 {
		t.Errorf("got %+v", content)
	}
}

const placeSchema = `{"type": "object", "properties": {"city": {"enum": ["Oslo"]}}, "required": ["city"],
	"additionalProperties": false}`

var isOslo = regexp.MustCompile(`^\s*{\s*"city"\s*:\s*"Oslo"\s*}\s*$`).MatchString

func TestFormatsToolsAndReasoning(t *testing.T) {
	s := serve(t, named{"m": decoder(t, "{}")}, server.Options{})
	ask := func(changes string) choice {
		t.Helper()
		return s.succeed(chatPath, with(object{"messages": user("Hi"), "max_tokens": 200}, changes)).Choices[0]
	}
	c := ask(`{"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": ` + placeSchema + `}}}`)
	if !isOslo(c.Message.Content) || c.Finish != "stop" {
		t.Errorf("a schema gave %+v", c)
	}
	c = ask(`{"response_format": {"type": "json_object"}, "logit_bias": {"93": 100}}`) // which is }
	if strings.Join(strings.Fields(c.Message.Content), "") != "{}" {
		t.Errorf("any object gave %+v", c)
	}
	if c = ask(`{"response_format": {"type": "regex", "regex": "x{3}"}}`); c.Message.Content != "xxx" {
		t.Errorf("a pattern gave %+v", c)
	}
	c = ask(`{"chat_template_kwargs": {"enable_thinking": true}, "max_tokens": 2, "logit_bias": {"33": 100}}`)
	if c.Message.Reasoning != "AA" || c.Message.Content != "" {
		t.Errorf("thinking gave %+v", c)
	}

	const tools = `"tools": [{"type": "function", "function": {"name": "time"}},
		{"type": "function", "function": {"name": "weather", "strict": true, "parameters": ` + placeSchema + `}}]`
	// The biases make the model open a call (98), and choose the name with a w (87).
	for _, changes := range []string{
		`"tool_choice": {"type": "function", "function": {"name": "weather"}}`,
		`"tool_choice": "required", "logit_bias": {"87": 100}`,
		`"parallel_tool_calls": false, "logit_bias": {"98": 100, "87": 50}`,
	} {
		c := ask("{" + tools + "," + changes + "}")
		calls := c.Message.Calls
		if len(calls) != 1 || calls[0].ID == "" || calls[0].Function.Name != "weather" ||
			!isOslo(calls[0].Function.Arguments) || c.Finish != "tool_calls" {
			t.Errorf("%s gave %+v", changes, c)
		}
	}
	// The opening token is in the prompt, so the penalty puts it behind an A (33) until that too has been written.
	c = ask(`{` + tools + `, "repetition_penalty": 2, "logit_bias": {"33": 80, "98": 100, "87": 50}}`)
	if calls := c.Message.Calls; c.Message.Content != "A" || len(calls) != 1 || !isOslo(calls[0].Function.Arguments) {
		t.Errorf("a strict call after some text gave %+v", c)
	}
	if c := ask(`{` + tools + `, "tool_choice": "none", "logit_bias": {"98": 100}}`); len(c.Message.Calls) > 0 {
		t.Errorf("no tools gave %+v", c)
	}
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	encoder, _ := embedder(t)
	ranker, _ := reranker(t)
	s := serve(t, named{"m": decoder(t, "{}"), "e": encoder, "r": ranker}, server.Options{})
	long := strings.Repeat("a", contextLength+1)
	good := map[string]object{
		chatPath:        {"messages": user("Hi"), "stream": true},
		completionsPath: {"prompt": "Hi", "stream": true},
		embeddingsPath:  {"input": "Hi"},
		rerankPath:      {"query": "Hi", "documents": []string{"a"}},
	}
	for _, c := range []struct{ path, changes, param, cause string }{
		{chatPath, `{"model": "e"}`, "model", "cannot generate, only embed"},
		{chatPath, `{"messages": []}`, "messages", "needs a message"},
		{chatPath, `{"messages": "Hi"}`, "messages", "must be an array"},
		{chatPath, `{"messages": [null]}`, "messages[0]", "must be an object"},
		{chatPath, `{"messages": [{"role": "user"}]}`, "messages[0].content", "is missing"},
		{chatPath, `{"messages": [{"role": "king", "content": ""}]}`, "messages[0].role", `not "king"`},
		{chatPath, `{"messages": [{"content": [{"image_url": {}}]}]}`, "messages[0].content[0].image_url", "not supported"},
		{chatPath, toJSON(object{"messages": user(long)}), "", "context length"},
		{chatPath, `{"audio": {"voice": "a"}}`, "audio", "not supported"},
		{chatPath, `{"temprature": 1}`, "temprature", "not supported"},
		{chatPath, `{"temperature": "hot"}`, "temperature", "takes a number"},
		{chatPath, `{"temperature": 3}`, "temperature", "from 0 to 2"},
		{chatPath, `{"max_tokens": 0}`, "max_tokens", "from 1"},
		{chatPath, `{"n": 129}`, "n", "from 1 to 128"},
		{chatPath, `{"n": 1.5}`, "n", "an integer"},
		{chatPath, `{"stop": [""]}`, "", "stop string"},
		{chatPath, `{"logit_bias": {"the": 1}}`, "logit_bias", "ids of tokens"},
		{chatPath, `{"logit_bias": {"5000": 1}}`, "logit_bias", "vocabulary"},
		{chatPath, `{"top_logprobs": 1}`, "top_logprobs", "needs logprobs"},
		{chatPath, `{"reasoning_effort": "high"}`, "reasoning_effort", "not supported"},
		{chatPath, `{"chat_template_kwargs": {"bos_token": "a"}}`, "chat_template_kwargs.bos_token", "not supported"},
		{chatPath, `{"tool_choice": "required"}`, "", "tool"},
		{chatPath, `{"tools": [{"type": "web_search"}]}`, "tools[0].type", `except as "function"`},
		{chatPath, `{"response_format": {"type": "json_schema"}}`, "response_format.json_schema.schema", "is needed"},
		{chatPath, `{"response_format": {"type": "json_schema", "json_schema": {"schema": {"if": {}}}}}`, "", "if"},
		{completionsPath, `{"echo": true}`, "echo", "except as false"},
		{completionsPath, `{"prompt": []}`, "prompt", "no tokens"},
		{completionsPath, `{"prompt": [1, null]}`, "prompt[1]", "null"},
		{completionsPath, `{"prompt": [[1], [5000]]}`, "prompt", "vocabulary"},
		{completionsPath, `{"prompt": ["a", "` + long + `"]}`, "", "513 tokens"},
		{completionsPath, `{"prompt": ["a", "b"], "n": 65}`, "n", "at most 128"},
		{embeddingsPath, `{"input": [[1, 2]]}`, "input[0]", "takes a string"},
		{embeddingsPath, `{"input": ["a", null]}`, "input[1]", "null"},
		{embeddingsPath, toJSON(object{"input": make([]string, 2049)}), "input", "at most 2048"},
		{embeddingsPath, `{"dimensions": 5000}`, "dimensions", "at most"},
		{rerankPath, `{"query": null}`, "query", "is missing"},
		{rerankPath, `{"documents": [{}]}`, "documents[0].text", "is missing"},
		{rerankPath, `{"max_tokens_per_doc": 5}`, "max_tokens_per_doc", "not supported"},
	} {
		r := s.post(c.path, with(good[c.path], c.changes))
		if r.status != http.StatusBadRequest || r.Error.Type != "invalid_request_error" ||
			r.Error.Param != c.param || !strings.Contains(r.Error.Message, c.cause) {
			t.Errorf("%.100s: got %d and %.300s, want %s: %s", c.changes, r.status, r.raw, c.param, c.cause)
		}
	}
	for body, cause := range map[string]string{
		"": "not JSON", `{"input": "a"} x`: "not JSON", "[]": "object", "null": "object", "\"\xe9\"": "UTF-8",
	} {
		if r := s.post(embeddingsPath, body); r.status != http.StatusBadRequest || !strings.Contains(r.raw, cause) {
			t.Errorf("%q gave %s", body, r.raw)
		}
	}
	s.succeed(embeddingsPath, "\ufeff{\r\n\t\"input\" : [ \"a\" ] , \"stranger\" : null }\r\n")
}
