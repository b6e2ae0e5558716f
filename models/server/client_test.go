package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"mime/multipart"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/server"
)

const (
	chatPath        = "/v1/chat/completions"
	completionsPath = "/v1/completions"
	embeddingsPath  = "/v1/embeddings"
	rerankPath      = "/v1/rerank"
	audioPath       = "/v1/audio/transcriptions"
)

type named = map[string]*models.Model

// A site is a running server.
type site struct {
	t       *testing.T
	address string
	client  *http.Client
	stop    func() error // returns when Serve has
}

func serve(t *testing.T, all named, opts server.Options) site {
	handler, listener := must(server.New(all, opts)), must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- handler.Serve(ctx, listener) }()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: soakClients}}
	s := site{t, listener.Addr().String(), client, sync.OnceValue(func() error {
		client.CloseIdleConnections()
		cancel()
		return <-stopped
	})}
	t.Cleanup(func() { must(0, s.stop()) })
	return s
}

// A reply has the fields of every path's answers.
type reply struct {
	status int
	raw    string

	Object  string
	Error   struct{ Message, Type, Param, Code string }
	Choices []choice
	Data    []struct {
		Index     int
		Embedding json.RawMessage
	}
	Results []struct {
		Index    int
		Score    float64 `json:"relevance_score"`
		Document *struct{ Text string }
	}
	Usage struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Total      int `json:"total_tokens"`
		Details    struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
	Text     string
	Duration float64
	Segments []segment
}

type choice struct {
	Index          int
	Text           string
	Message, Delta struct {
		Content   string
		Reasoning string `json:"reasoning_content"`
		Calls     []struct {
			ID       string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	Finish   string `json:"finish_reason"`
	Logprobs struct {
		Content []logprob
		Tokens  []string
		Values  []float64 `json:"token_logprobs"`
		Offsets []int     `json:"text_offset"`
	}
}

type logprob struct {
	Token   string
	Logprob float64
	Top     []logprob `json:"top_logprobs"`
}

func (s site) try(ctx context.Context, method, path, contentType, body string) (r reply, err error) {
	request := must(http.NewRequestWithContext(ctx, method, "http://"+s.address+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", contentType)
	response, err := s.client.Do(request)
	if err != nil {
		return r, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	r.status, r.raw = response.StatusCode, string(data)
	if err == nil && response.Header.Get("Content-Type") == "application/json" {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

// post sends a string as it is, and anything else as JSON.
func (s site) post(path string, body any) reply {
	text, ok := body.(string)
	if !ok {
		text = toJSON(body)
	}
	return must(s.try(s.t.Context(), http.MethodPost, path, "application/json", text))
}

func (s site) succeed(path string, body any) reply {
	s.t.Helper()
	r := s.post(path, body)
	if r.status != http.StatusOK {
		s.t.Fatalf("%v: status %d, %s", body, r.status, r.raw)
	}
	return r
}

func (s site) get(path string) reply { return must(s.try(s.t.Context(), http.MethodGet, path, "", "")) }

func form(file []byte, fields ...string) (contentType, body string) {
	var out bytes.Buffer
	w := multipart.NewWriter(&out)
	if file != nil {
		must(must(w.CreateFormFile("file", "a.wav")).Write(file))
	}
	for pair := range slices.Chunk(fields, 2) {
		must(0, w.WriteField(pair[0], pair[1]))
	}
	must(0, w.Close())
	return w.FormDataContentType(), out.String()
}

func (s site) upload(file []byte, fields ...string) reply {
	contentType, body := form(file, fields...)
	return must(s.try(s.t.Context(), http.MethodPost, audioPath, contentType, body))
}

// events returns those of a stream that are whole, and whether it was marked as done.
func (r reply) events() (all []reply, done bool) {
	for event := range strings.SplitAfterSeq(r.raw, "\n\n") {
		if done = done || event == "data: [DONE]\n\n"; !done && strings.HasSuffix(event, "\n\n") {
			all = append(all, reply{})
			must(0, json.Unmarshal([]byte(strings.TrimPrefix(event, "data: ")), &all[len(all)-1]))
		}
	}
	return all, done
}

// texts returns the text of each choice, streamed or not.
func (r reply) texts() (texts []string) {
	events, _ := r.events()
	for _, event := range append(events, r) {
		for _, c := range event.Choices {
			texts = append(texts, make([]string, max(c.Index+1-len(texts), 0))...)
			texts[c.Index] += c.Text + c.Message.Content + c.Delta.Content
		}
	}
	return texts
}

func (r reply) vector(i int) (vector []float64) {
	must(0, json.Unmarshal(r.Data[i].Embedding, &vector))
	return vector
}

func near(got, want []float64) bool {
	return slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 5e-5 })
}

func user(text string) []object { return []object{{"role": "user", "content": text}} }
