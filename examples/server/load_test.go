package main

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/models/bert"
)

const clients = 64

// load is clients that send texts of random length, and cancel a tenth of their requests.
type load struct {
	*testServer
	texts               []string
	vectors             [][]float32 // of each text when it is run alone
	answered, cancelled atomic.Int64
}

// newLoad starts a server, and the CPU profiler. Package bert tests the vectors of single texts against PyTorch.
func newLoad(t *testing.T, name string, texts int) *load {
	model := must(bert.Load(t.Context(), name, bert.Options{LongTexts: bert.Truncate}))
	l := &load{testServer: start(t, model.Embed, 10*time.Minute)}
	random, words := rand.New(rand.NewPCG(1, 2)), strings.Fields("the quick brown fox jumps over a lazy dog , 42 café 中 unbelievable")
	for range texts {
		text := make([]string, int(math.Pow(float64(model.MaxTokens()), random.Float64()))-1)
		for i := range text {
			text[i] = words[random.IntN(len(words))]
		}
		l.texts = append(l.texts, strings.Join(text, " "))
		l.vectors = append(l.vectors, must(model.Embed(t.Context(), l.texts[len(l.texts)-1:]))...)
	}
	if pprof.StartCPUProfile(io.Discard) == nil { // or else go test has started it
		t.Cleanup(pprof.StopCPUProfile)
	}
	return l
}

func (l *load) runUntil(t *testing.T, done func() bool) {
	var group sync.WaitGroup
	for client := range uint64(clients) {
		random := rand.New(rand.NewPCG(client, 3))
		group.Go(func() {
			for last := time.Millisecond; !done() && !t.Failed(); {
				if start := time.Now(); l.send(t, random, last) {
					last = time.Since(start)
				}
			}
		})
	}
	group.Wait()
	t.Logf("%d requests were answered and %d cancelled", l.answered.Load(), l.cancelled.Load())
}

// send may cancel its request at any moment of the time that one usually takes. It reports whether an answer came.
func (l *load) send(t *testing.T, random *rand.Rand, usual time.Duration) bool {
	var texts []string
	var want [][]float32
	for range 1 + random.IntN(3) {
		i := random.IntN(len(l.texts))
		texts, want = append(texts, l.texts[i]), append(want, l.vectors[i])
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if random.IntN(10) == 0 {
		time.AfterFunc(time.Duration(random.Float64()*float64(usual)), cancel)
	}
	status, r, err := l.post(ctx, string(must(json.Marshal(map[string]any{"texts": texts}))))
	if err != nil && ctx.Err() != nil {
		l.cancelled.Add(1)
		return false
	}
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }
	if status != http.StatusOK || !slices.EqualFunc(r.Vectors, want, func(a, b []float32) bool { return slices.EqualFunc(a, b, near) }) {
		t.Errorf("%q: status %d, errors %v and %q, vectors %.3v, want %.3v", texts, status, err, r.Error, r.Vectors, want)
	}
	l.answered.Add(1)
	return true
}

func TestManyClientsGetTheirOwnVectors(t *testing.T) {
	l := newLoad(t, "../../models/bert/testdata/base", 24)
	l.runUntil(t, func() bool { return l.answered.Load() >= 300 && l.cancelled.Load() >= 10 })
}
