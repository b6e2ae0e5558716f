package server_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/server"
	"github.com/tenon-ml/tenon/tokenizer"
)

func TestWhoIsAnswered(t *testing.T) {
	m, _ := embedder(t)
	const here, away, page = "127.0.0.1:1", "192.0.2.1:1", "https://app.example"
	open, keyed := server.Options{}, server.Options{APIKey: "secret"}
	for _, c := range []struct {
		opts               server.Options
		from, host, header string
		want               int
	}{
		{open, here, "127.0.0.1:80", "", 200},
		{open, "[::1]:1", "[::1]:80", "", 200},
		{open, here, "LocalHost", "", 200},
		{open, away, "localhost", "X-Forwarded-For: 127.0.0.1", 403},
		{open, here, "rebound.example", "", 403},
		{open, here, "localhost.example", "", 403},
		{open, here, "127.0.0.1.example:80", "", 403},
		{open, here, "localhost:80", "Origin: http://localhost:80", 200},
		{open, here, "localhost:80", "Origin: http://localhost:81", 403},
		{open, here, "localhost", "Origin: null", 403},
		{open, here, "localhost", "Origin: " + page, 403},
		{server.Options{Origins: []string{page}}, here, "localhost", "Origin: " + page, 200},
		{server.Options{Hosts: []string{"proxy.example"}}, here, "proxy.example:443", "", 200},
		{server.Options{Public: true}, away, "any.example", "", 200},
		{server.Options{Public: true}, away, "any.example", "Origin: " + page, 403},
		{server.Options{Public: true, Hosts: []string{"a.example"}}, away, "b.example", "", 403},
		{keyed, away, "any.example", "Authorization: Bearer secret", 200},
		{keyed, away, "any.example", "Authorization: Bearer secre", 401},
		{keyed, away, "any.example", "Authorization: Basic secret", 401},
		{keyed, here, "localhost", "", 401},
	} {
		handler := must(server.New(named{"m": m}, c.opts))
		for _, path := range []string{"/v1/models", "/metrics", "/health"} {
			r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
			r.RemoteAddr, r.Host = c.from, c.host
			if name, value, ok := strings.Cut(c.header, ": "); ok {
				r.Header.Set(name, value)
			}
			handler.ServeHTTP(w, r)
			want := c.want
			if path == "/health" && want == http.StatusUnauthorized {
				want = http.StatusOK
			}
			if shared := w.Header().Get("Access-Control-Allow-Origin"); w.Code != want || shared != strings.Join(c.opts.Origins, "") {
				t.Errorf("%s with %+v: got %d, for the origin %q", path, c, w.Code, shared)
			}
		}
	}
}

// elsewhere is a listener on loopback that claims another address.
type elsewhere struct{ net.Listener }

func (elsewhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func TestBadSettingsAreRefused(t *testing.T) {
	m, _ := embedder(t)
	handler := must(server.New(named{"m": m}, server.Options{}))
	err := handler.Serve(t.Context(), elsewhere{must(net.Listen("tcp", "127.0.0.1:0"))})
	if err == nil || !strings.Contains(err.Error(), "needs an API key") {
		t.Errorf("an open address gave %v", err)
	}
	for _, opts := range []server.Options{
		{Timeout: -1}, {APIKey: "two words"}, {Origins: []string{"*"}}, {Origins: []string{"https://a.example/"}},
		{Hosts: []string{"https://a.example"}},
	} {
		if _, err := server.New(named{"m": m}, opts); err == nil {
			t.Errorf("%+v was taken", opts)
		}
	}
	if _, err := server.New(named{"m": {}}, server.Options{}); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a model with no task gave %v", err)
	}
}

func TestPathsAndMetrics(t *testing.T) {
	m, _ := embedder(t)
	s := serve(t, named{"../a//b": m}, server.Options{})
	s.succeed(embeddingsPath, `{"model": "../a//b", "input": "a"}`)
	for _, c := range []struct {
		got    reply
		status int
		text   string
	}{
		{s.get("/v1/models/../a//b"), 200, `"id":"../a//b"`},
		{s.post(embeddingsPath, `{"model": "b", "input": "a"}`), 404, "model_not_found"},
		{s.get(embeddingsPath), 405, "only POST"},
		{s.get("/stranger"), 404, "unknown_url"},
		{s.get("/metrics"), 200, `tenon_requests_total{code="404",path="other"} 1`},
		{s.get("/metrics"), 200, `tenon_tokens_total{kind="prompt",model="../a//b"} 3`},
	} {
		if c.got.status != c.status || !strings.Contains(c.got.raw, c.text) {
			t.Errorf("got %d and %s, want %d and %s", c.got.status, c.got.raw, c.status, c.text)
		}
	}
}

// begin sends the headers of a request, and returns once the handler asks for the body.
func (s site) begin(path string, length int) (net.Conn, *bufio.Reader) {
	conn := must(net.Dial("tcp", s.address))
	s.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", path, length)
	answers := bufio.NewReader(conn)
	if got := statusFrom(answers); got != http.StatusContinue {
		s.t.Fatalf("got status %d before the body", got)
	}
	return conn, answers
}

func statusFrom(answers *bufio.Reader) int {
	return must(http.ReadResponse(answers, nil)).StatusCode //nolint:bodyclose // the connection is closed
}

const shortBody = `{"input": "a"}`

func TestBodiesAndTheQueueAreBounded(t *testing.T) {
	m, _ := embedder(t)
	s := serve(t, named{"m": m}, server.Options{MaxRequests: 1, MaxBody: 100})
	conn, answers := s.begin(embeddingsPath, len(shortBody))
	if r := s.post(embeddingsPath, shortBody); r.status != 503 || s.get("/health").status != 200 {
		t.Errorf("a full queue gave %s", r.raw)
	}
	fmt.Fprint(conn, shortBody)
	if got := statusFrom(answers); got != 200 {
		t.Errorf("the request in progress got %d", got)
	}
	large := shortBody + strings.Repeat(" ", 100)
	for _, body := range []io.Reader{strings.NewReader(large), io.MultiReader(strings.NewReader(large))} { // and chunked
		r, err := s.client.Post("http://"+s.address+embeddingsPath, "", body)
		if err != nil {
			t.Fatal(err)
		}
		defer r.Body.Close()
		if r.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("a large body got %d", r.StatusCode)
		}
	}
}

// endless has the same logits whatever it reads, and never stops.
type endless struct{}

func (endless) States(s *lm.Step) tenon.Tensor { return s.IDs.Cast(tenon.F32) }

func (endless) Logits(states tenon.Tensor) tenon.Tensor {
	return states.MulScalar(0).Expand(lm.Vocab.Of(2))
}

// endlessModel writes words of 64 KiB.
func endlessModel(template func() (*tokenizer.ChatTemplate, error)) *models.Model {
	vocab := object{strings.Repeat("a", 64<<10): 0, "b": 1}
	return &models.Model{Language: must(lm.New(endless{}, lm.Spec{
		VocabSize: 2, ContextLength: 1 << 20, Layers: 1, Groups: 1, HeadWidth: 1, ChatTemplate: template,
		Tokenizer: func() (*tokenizer.Tokenizer, error) {
			return tokenizer.Parse([]byte(toJSON(object{"model": object{"type": "BPE", "merges": []int{}, "vocab": vocab}})))
		},
	}))}
}

func TestSlowClientsAreDropped(t *testing.T) {
	s := serve(t, named{"m": endlessModel(nil)}, server.Options{TransferTimeout: 300 * time.Millisecond})
	silent := must(net.Dial("tcp", s.address))
	defer silent.Close()
	fmt.Fprint(silent, "POST /v1/comp")
	_, withoutBody := s.begin(completionsPath, 10)
	const body = `{"prompt": [1], "max_tokens": 1000000, "stream": true}`
	deaf, _ := s.begin(completionsPath, len(body))
	fmt.Fprint(deaf, body)

	if got := statusFrom(withoutBody); got != http.StatusRequestTimeout {
		t.Errorf("a body that never came got %d", got)
	}
	must(io.ReadAll(silent)) // which returns once the server hangs up
	must(0, s.stop())        // and this once it has given up on the stream that nobody reads
}

func TestARequestEndsAtTheTimeout(t *testing.T) {
	opts := server.Options{Timeout: 500 * time.Millisecond, TransferTimeout: 250 * time.Millisecond}
	s := serve(t, named{"m": endlessModel(nil)}, opts)
	request := object{"prompt": []int{1}, "max_tokens": 1000000, "logit_bias": object{"1": 100}}
	if r := s.post(completionsPath, request); r.status != http.StatusGatewayTimeout || r.Error.Type != "server_error" {
		t.Errorf("got %d and %.200s", r.status, r.raw)
	}
	events, done := s.succeed(completionsPath, with(request, `{"stream": true}`)).events()
	if last := events[len(events)-1]; done || last.Error.Code != "timeout" {
		t.Errorf("a stream ended with %+v", last)
	}
}

func TestStoppingLetsRequestsFinish(t *testing.T) {
	m, _ := embedder(t)
	s := serve(t, named{"m": m}, server.Options{})
	idle, idleAnswers := s.begin(embeddingsPath, len(shortBody))
	fmt.Fprint(idle, shortBody)
	statusFrom(idleAnswers)
	conn, answers := s.begin(embeddingsPath, len(shortBody))
	go func() { _ = s.stop() }() // the cleanup checks its error
	must(io.ReadAll(idle))       // stopping has begun once this is closed
	fmt.Fprint(conn, shortBody)
	if got := statusFrom(answers); got != http.StatusOK {
		t.Errorf("got %d", got)
	}
}

func TestAPanicIsOneRequestsAndLogsNoPrompt(t *testing.T) {
	var log strings.Builder
	m := endlessModel(func() (*tokenizer.ChatTemplate, error) { panic("about a private matter") })
	s := serve(t, named{"m": m}, server.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if r := s.post(chatPath, object{"messages": user("a private matter")}); r.status != 500 {
		t.Errorf("got %d and %s", r.status, r.raw)
	}
	s.succeed(completionsPath, `{"prompt": [1], "max_tokens": 1}`)
	must(0, s.stop())
	if !strings.Contains(log.String(), "server_test.go") || strings.Contains(log.String(), "private") {
		t.Errorf("the log has %s", &log)
	}
}
