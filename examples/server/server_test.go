package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type testServer struct {
	url    string
	client *http.Client
	stop   func()
}

func start(t *testing.T, embed embedFunc, timeout time.Duration) *testServer {
	ctx, cancel := context.WithCancel(context.Background())
	listener, ended := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")), make(chan error)
	go func() { ended <- serve(ctx, listener, embed, options{timeout: timeout}) }()
	s := &testServer{"http://" + listener.Addr().String(), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}, cancel}
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s *testServer) post(ctx context.Context, body string) (status int, r reply, err error) {
	response, err := s.client.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/embed", strings.NewReader(body))))
	if err != nil {
		return 0, r, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&r)
	return response.StatusCode, r, err
}

// lengths stands in for a model, and acts as its texts say.
func lengths(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	for _, text := range texts {
		switch text {
		case "slow":
			<-ctx.Done()
			return nil, ctx.Err()
		case "huge":
			return nil, tenon.ErrMemory
		}
		vectors = append(vectors, []float32{float32(len(text))})
	}
	return vectors, nil
}

func TestAnswers(t *testing.T) {
	s := start(t, lengths, time.Minute)
	for body, want := range map[string]string{
		`{"texts": ["", "abc"]}`:  "200 {[[0] [3]] }",
		`{"texts": ["huge"]}`:     "503 {[] out of memory",
		`{"texts": "abc"}`:        "400 {[] the body is not like",
		`{"texts": ["a"]} more`:   "400 {[] the body is not like",
		`{"text": ["abc"]}`:       `400 {[] "texts" must have 1 to 256 strings, not 0`,
		`{"texts": ["a", null]}`:  "400 {[] text 1 is null",
		"{\"texts\": [\"\xe9\"]}": "400 {[] the body is not UTF-8",
		`{"texts": [""` + strings.Repeat(`,""`, mostTexts) + `]}`: "not 257",
		strings.Repeat(" ", largestBody+1):                        "413",
	} {
		if got := fmt.Sprintln(s.post(t.Context(), body)); !strings.Contains(got, want) {
			t.Errorf("%.40s: got %s, want %s", body, got, want)
		}
	}
	if status, _, err := start(t, lengths, time.Millisecond).post(t.Context(), `{"texts": ["slow"]}`); status != http.StatusGatewayTimeout {
		t.Errorf("a slow request gives %d, %v", status, err)
	}
}

func TestShutdownFinishesRequestsInProgress(t *testing.T) {
	began, finish := make(chan bool), make(chan bool)
	s := start(t, func(ctx context.Context, texts []string) ([][]float32, error) {
		began <- true
		<-finish
		return [][]float32{{7}}, ctx.Err()
	}, time.Minute)
	go func() {
		<-began
		s.stop()
		for status := 1; status != 0; { // until it takes no new request
			status, _, _ = s.post(t.Context(), "")
		}
		close(finish)
	}()
	if got := fmt.Sprintln(s.post(t.Context(), `{"texts": ["a"]}`)); got != "200 {[[7]] } <nil>\n" {
		t.Error(got)
	}
}

func TestWaitingRequestsRunTogetherAndFailApart(t *testing.T) {
	var batches []string
	b := newBatcher(func(ctx context.Context, texts []string) ([][]float32, error) {
		batches = append(batches, strings.Join(texts, " "))
		return lengths(ctx, texts)
	})
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	enqueue := func(ctx context.Context, texts ...string) chan answer {
		r := request{ctx, texts, make(chan answer, 1)}
		b.waiting <- r
		return r.answer
	}
	first, _, second := enqueue(t.Context(), "a", "bb"), enqueue(gone, "unwanted"), enqueue(t.Context(), "ccc")
	b.run(t.Context(), b.batchFrom(<-b.waiting))
	bad, good := enqueue(t.Context(), "huge"), enqueue(t.Context(), "dddd")
	b.run(t.Context(), b.batchFrom(<-b.waiting))
	if got := fmt.Sprint((<-first).vectors, (<-second).vectors, (<-good).vectors, (<-bad).err); got != "[[1] [2]] [[3]] [[4]] out of memory" {
		t.Error(got)
	}
	if want := []string{"a bb ccc", "huge dddd", "huge", "dddd"}; !slices.Equal(batches, want) {
		t.Errorf("the batches were %q, want %q", batches, want)
	}

	for range mostWaiting {
		enqueue(gone)
	}
	if _, err := b.submit(t.Context(), nil); !errors.Is(err, errBusy) {
		t.Errorf("a full queue gives %v", err)
	}
}

func TestALongTextFailsOnlyItsOwnRequest(t *testing.T) {
	model := must(bert.Load(t.Context(), "../../models/bert/testdata/base", bert.Options{}))
	long := strings.Repeat("fox ", 50)
	var batch []request
	for _, texts := range [][]string{{"a", "b"}, {"c", long}, {"d"}} {
		batch = append(batch, request{t.Context(), texts, make(chan answer, 1)})
	}
	newBatcher(model.Embed).run(t.Context(), batch)
	before, refused, after := <-batch[0].answer, <-batch[1].answer, <-batch[2].answer
	tooLong, ok := errors.AsType[*bert.TooLongError](refused.err)
	if len(before.vectors) != 2 || len(after.vectors) != 1 || !ok || tooLong.Index != 1 {
		t.Errorf("got %v, %v and %v", before, refused, after)
	}
	got := fmt.Sprintln(start(t, model.Embed, time.Minute).post(t.Context(), `{"texts": ["a", "`+long+`"]}`))
	if got != "413 {[] text 1 has 52 tokens, and the limit is 40} <nil>\n" {
		t.Error(got)
	}
}

func TestABatchOutlivesAllButItsLastRequest(t *testing.T) {
	began := make(chan context.Context)
	b := newBatcher(func(ctx context.Context, texts []string) ([][]float32, error) {
		began <- ctx
		return lengths(ctx, texts)
	})
	first, cancelFirst := context.WithCancel(t.Context())
	second, cancelSecond := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { b.run(t.Context(), []request{{first, []string{"slow"}, nil}, {second, nil, nil}}) })
	batch := <-began
	cancelFirst()
	if time.Sleep(10 * time.Millisecond); batch.Err() != nil {
		t.Error("one request cancelled the other")
	}
	cancelSecond()
	running.Wait()
}
