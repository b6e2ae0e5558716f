package server

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tenon-ml/tenon"
)

// metrics have a registry of their own. No label's value comes from a client, so their number is bounded.
type metrics struct {
	page                 http.Handler
	requests, tokens     *prometheus.CounterVec
	duration, firstToken *prometheus.HistogramVec
}

func newMetrics(inProgress slots) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "tenon_requests_in_progress", Help: "Requests that wait or run."},
		func() float64 { return float64(len(inProgress)) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "tenon_memory_held_bytes", Help: "What counts towards the memory limit."},
		func() float64 { return float64(tenon.ReadStats().BytesHeld) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "tenon_compilations_total", Help: "Plans that were compiled."},
		func() float64 { return float64(tenon.ReadStats().Compilations) })
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help, label string) *prometheus.HistogramVec {
		seconds := prometheus.ExponentialBuckets(0.005, 2, 18) // up to the default timeout
		return add.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds}, []string{label})
	}
	return &metrics{
		page:       promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:   counter("tenon_requests_total", "Requests that have ended.", "path", "code"),
		tokens:     counter("tenon_tokens_total", "Tokens by kind: prompt, cached or completion.", "model", "kind"),
		duration:   histogram("tenon_request_duration_seconds", "From a request's headers to its end.", "path"),
		firstToken: histogram("tenon_time_to_first_token_seconds", "From a request's headers to its first text.", "model"),
	}
}

func (m *metrics) answered(path string, status int, took time.Duration) {
	m.requests.WithLabelValues(path, strconv.Itoa(status)).Inc()
	m.duration.WithLabelValues(path).Observe(took.Seconds())
}

func (m *metrics) count(model *served, kind string, tokens int) {
	m.tokens.WithLabelValues(model.name, kind).Add(float64(tokens))
}

func (h *Handler) showMetrics(x *exchange) error {
	x.status = http.StatusOK
	x.allowWrite()
	h.metrics.page.ServeHTTP(x.w, x.r)
	return nil
}
