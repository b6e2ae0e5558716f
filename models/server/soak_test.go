package server_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/server"
)

const (
	soakClients = 64
	// soakRounds divide the time. Memory is measured after each, when no request is in progress.
	soakRounds = 10
)

// An errand is a request, and the test of its answer. If that was cut off, what arrived must still be right.
type errand struct {
	path, contentType, body string
	right                   func(r reply, cut bool) bool
}

func refusedAs(status int, path, body string) errand {
	return errand{path: path, body: body, right: func(r reply, cut bool) bool { return cut || r.status == status }}
}

func writing(path string, request object, want string) errand {
	return errand{path: path, body: toJSON(request), right: func(r reply, cut bool) bool {
		texts := r.texts()
		if cut {
			return !slices.ContainsFunc(texts, func(text string) bool { return !strings.HasPrefix(want, text) })
		}
		return slices.Equal(texts, slices.Repeat([]string{want}, request["n"].(int)))
	}}
}

// writingErrands are one client's. Their prompts begin as the others' do, and their answers are unlike any other's.
func writingErrands(t *testing.T, alone named, client int, seen map[string]bool) (errands []errand) {
	prompt := strings.Repeat("The same opening. ", client%5) + fmt.Sprint(client*7919, " asks about ", client)
	o := lm.GenerateOptions{MaxTokens: 12 + client%9, Temperature: 0.3, Seed: uint64(client + 1)}
	text, answer := completed(t, alone["decoder"], prompt, o), answered(t, alone["decoder"], prompt, o)
	if seen[text] || seen[answer] {
		t.Fatalf("client %d has the answer of another, so a mix-up would not show", client)
	}
	seen[text], seen[answer] = true, true
	for _, stream := range []bool{false, true} {
		request := object{"max_tokens": o.MaxTokens, "temperature": o.Temperature, "seed": o.Seed, "stream": stream}
		completion, chat := with(request, toJSON(object{"prompt": prompt})), with(request, toJSON(object{"messages": user(prompt)}))
		completion["n"], chat["n"] = 1, 1
		errands = append(errands, writing(completionsPath, completion, text), writing(chatPath, chat, answer))
	}
	own := fmt.Sprint("client", client)
	held := object{"messages": user(prompt), "n": 2, "stream": true, "response_format": object{"type": "regex", "regex": own}}
	return append(errands, writing(chatPath, held, own))
}

// soakErrands returns the models, and what each client asks of them.
func soakErrands(t *testing.T) (named, [][]errand) {
	encoder, vectors := embedder(t)
	ranker, ranks := reranker(t)
	listener, heard := speech(t)
	contentType, recording := form(heard.wav)
	alone, seen := named{"decoder": decoder(t, "{}")}, map[string]bool{}
	errands := make([][]errand, soakClients)
	for client := range errands {
		text, document := client%(len(vectors.Texts)-1), client%2
		errands[client] = append(writingErrands(t, alone, client, seen),
			errand{path: embeddingsPath, body: toJSON(object{"input": vectors.Texts[text]}), right: func(r reply, cut bool) bool {
				return cut || len(r.Data) == 1 && near(r.vector(0), vectors.Vectors["base"][text])
			}},
			errand{
				path: rerankPath, body: toJSON(object{"query": ranks.Question, "documents": ranks.Texts[document : document+1]}),
				right: func(r reply, cut bool) bool {
					return cut || len(r.Results) == 1 && math.Abs(r.Results[0].Score-ranks.Scores[document]) < 5e-5
				},
			},
			refusedAs(400, embeddingsPath, toJSON(object{"input": vectors.Texts})),
			refusedAs(400, chatPath, toJSON(object{"messages": user(strings.Repeat("long ", contextLength))})),
			refusedAs(400, chatPath, toJSON(object{"messages": user("Cut off")})[:client%40]),
		)
	}
	errands[0] = append(errands[0], errand{audioPath, contentType, recording, func(r reply, cut bool) bool {
		return cut || r.Text == heard.text
	}})
	return named{"decoder": decoder(t, "{}"), "embedder": encoder, "reranker": ranker, "speech": listener}, errands
}

type tally struct{ answered, cancelled, dropped atomic.Int64 }

// pester runs a client's errands until the time is up. It cancels a fifth, and hangs up on a tenth.
func (s site) pester(errands []errand, random *rand.Rand, until time.Time, counts *tally) {
	for took := time.Millisecond; time.Now().Before(until) && !s.t.Failed(); {
		e, fate, patience := errands[random.IntN(len(errands))], random.IntN(10), time.Hour
		if fate == 0 {
			conn, sent := must(net.Dial("tcp", s.address)), min(random.IntN(2*len(e.body)+1), len(e.body))
			fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", e.path, len(e.body), e.body[:sent])
			must(0, conn.Close())
			counts.dropped.Add(1)
			continue
		}
		if fate <= 2 {
			patience = time.Duration(random.Int64N(int64(took) + 1))
		}
		began := time.Now()
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		r, err := s.try(ctx, http.MethodPost, e.path, e.contentType, e.body)
		cancel()
		cut := errors.Is(err, context.DeadlineExceeded)
		if err != nil && !cut || !e.right(r, cut) {
			s.t.Errorf("%.300s gave %v, status %d, %s", e.body, err, r.status, r.raw)
		}
		if cut {
			counts.cancelled.Add(1)
		} else {
			counts.answered.Add(1)
			took = time.Since(began)
		}
	}
}

func (s site) metric(name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindStringSubmatch(s.get("/metrics").raw)
	if match == nil {
		return 0 // not every system reports its resident memory
	}
	return must(strconv.ParseFloat(match[1], 64))
}

// A footprint is in MiB, but for the goroutines.
type footprint struct{ heap, tensors, resident, goroutines int }

// atRest waits for the requests that were given up, which must all end.
func (s site) atRest() footprint {
	for limit := time.Now().Add(time.Minute); s.metric("tenon_requests_in_progress") > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			s.t.Fatal("requests are still in progress, a minute after their clients left")
		}
	}
	resident := int(s.metric("process_resident_memory_bytes"))
	s.client.CloseIdleConnections()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return footprint{int(stats.HeapAlloc >> 20), tenon.ReadStats().BytesHeld >> 20, resident >> 20, runtime.NumGoroutine()}
}

// TestSoak runs for as long as TENON_SOAK says, such as 10m.
func TestSoak(t *testing.T) {
	length := must(time.ParseDuration(cmp.Or(os.Getenv("TENON_SOAK"), "2s")))
	all, errands := soakErrands(t)
	s := serve(t, all, server.Options{})
	var counts tally
	var rests []footprint
	for round := range soakRounds {
		var clients sync.WaitGroup
		until := time.Now().Add(length / soakRounds)
		for client, own := range errands {
			clients.Go(func() { s.pester(own, rand.New(rand.NewPCG(uint64(round), uint64(client))), until, &counts) })
		}
		clients.Wait()
		rests = append(rests, s.atRest())
		t.Logf("%d answered, %d cancelled, %d dropped: %+v",
			counts.answered.Load(), counts.cancelled.Load(), counts.dropped.Load(), rests[round])
	}
	if counts.answered.Load() == 0 || counts.cancelled.Load() == 0 || counts.dropped.Load() == 0 {
		t.Error("some kind of client was never tried")
	}
	// The caches of plans and prefixes fill in the first half of a long run. In a short one they are still filling.
	middle, last, slack := rests[soakRounds/2-1], rests[soakRounds-1], 16
	long := length >= time.Minute
	if !long {
		slack = 64
	}
	grew := func(from, to int) bool { return to > from+from/10+slack }
	if grew(middle.heap, last.heap) || grew(middle.tensors, last.tensors) || long && grew(middle.resident, last.resident) ||
		last.goroutines > middle.goroutines+soakClients {
		t.Errorf("from the middle to the end, %+v grew to %+v", middle, last)
	}
}
