package hub

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestRequestedWait(t *testing.T) {
	const date = "Date: Sun, 06 Nov 1994 08:49:37 GMT\n"
	for lines, seconds := range map[string]time.Duration{
		"Retry-After: 120": 120,
		date + "Retry-After: Sun, 06 Nov 1994 08:50:07 GMT":  30,
		date + "Retry-After: Sunday, 06-Nov-94 08:50:07 GMT": 30,
		"Retry-After: Sun, 06 Nov 1994 08:50:07 GMT":         0,
		"Retry-After: soon":                                  0,
		"Retry-After: -5":                                    0,
		"Retry-After: NaN":                                   0,
		"Retry-After: 99999999999999999999":                  1e9,
		`RateLimit: "api";r=0;t=55`:                          55,
		`RateLimit: "api"; t=55; r=0`:                        55,
		`RateLimit: "day";r=9;t=8000, "resolvers";r=0;t=7`:   7,
		"RateLimit: \"a\";r=0;t=2\nRateLimit: \"b\";r=0;t=9": 9,
		"RateLimit: limit=100, remaining=0, reset=5":         5,
		"RateLimit-Reset: 6":                                 6,
		"Retry-After: 3\nRateLimit: \"api\";r=0;t=8":         8,
	} {
		header := http.Header{}
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, ": ")
			header.Add(name, value)
		}
		if got := requestedWait(header); got != seconds*time.Second {
			t.Errorf("%q: got %v, want %v", lines, got, seconds*time.Second)
		}
	}
}

func tooManyRequests(header, value string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(header, value)
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

func TestEachRequestWaitsOutARateLimit(t *testing.T) {
	for suffix, refuse := range map[string]http.HandlerFunc{
		"/main/config.json": tooManyRequests("Retry-After", "1"),
		weightsFile:         tooManyRequests("RateLimit", `"resolvers";r=0;t=1`),
		"/storage":          tooManyRequests("Retry-After", "1"),
	} {
		f := newFakeHub(t)
		firstAsked := sync.OnceValue(time.Now)
		f.on(suffix, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case time.Since(firstAsked()) < time.Second:
				refuse(w, r)
			case suffix == "/storage":
				serveWeights(w, r)
			default:
				f.serveHub(w, r)
			}
		})
		var shown strings.Builder
		model, err := Open(t.Context(), modelName, Options{Progress: &shown})
		if err != nil {
			t.Fatal(err)
		}
		wantFile(t, model, weightsFile, string(weights))
		if strings.Count(shown.String(), "asks for a pause of 1s; waiting\n") != 1 {
			t.Errorf("%s: want one wait, and was shown %q", suffix, &shown)
		}
	}
}

func TestRateLimitsThatAreNotWaitedOut(t *testing.T) {
	f := newFakeHub(t)
	wantFile(t, mustOpen(t, modelName), "config.json", config)
	f.on("", tooManyRequests("Retry-After", "86400"))
	wantError(t, openError(t, "owner/other"), "HTTP 429 Too Many Requests, and asks for a pause of 24h", nil)

	f.on("", tooManyRequests("Retry-After", "0"))
	wantError(t, openError(t, "owner/other"), "HTTP 429", nil)

	f.on("", tooManyRequests("Retry-After", "300"))
	wantFile(t, mustOpen(t, modelName), "config.json", config)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := Open(ctx, "owner/other", Options{})
	wantError(t, err, "pause of 5m", nil)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v does not match the context's error", err)
	}

	ctx, cancel = context.WithCancel(t.Context())
	time.AfterFunc(100*time.Millisecond, cancel)
	_, err = Open(ctx, "owner/other", Options{})
	wantError(t, err, "canceled", context.Canceled)
}
