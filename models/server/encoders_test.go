package server_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/models/server"
)

func TestEmbeddingsMatchSentenceTransformers(t *testing.T) {
	m, want := embedder(t)
	s, fitting := serve(t, named{"m": m}, server.Options{}), len(want.Texts)-1
	floats := s.succeed(embeddingsPath, object{"model": "m", "input": want.Texts[:fitting]})
	packed := s.succeed(embeddingsPath, object{"input": want.Texts[:fitting], "encoding_format": "base64"})
	tokens := 0
	for i, vector := range want.Vectors["base"][:fitting] {
		var text string
		must(0, json.Unmarshal(packed.Data[i].Embedding, &text))
		unpacked := make([]float32, len(vector))
		must(binary.Decode(must(base64.StdEncoding.DecodeString(text)), binary.LittleEndian, unpacked))
		same := toJSON(unpacked) == string(floats.Data[i].Embedding)
		if !near(floats.vector(i), vector) || !same || floats.Data[i].Index != i {
			t.Errorf("text %d: got %v and %v, want %v", i, floats.vector(i), unpacked, vector)
		}
		tokens += want.Tokens[i]
	}
	if floats.Usage.Prompt != tokens || floats.Usage.Total != tokens {
		t.Errorf("got %+v, want %d tokens", floats.Usage, tokens)
	}
	if r := s.post(embeddingsPath, object{"input": want.Texts}); r.Error.Code != "context_length_exceeded" {
		t.Errorf("a long text gave %s", r.raw)
	}
}

func TestDimensionsKeepAVectorNormalisedIfItWas(t *testing.T) {
	m, want := embedder(t)
	folder := t.TempDir()
	must(0, os.CopyFS(folder, os.DirFS(embedderFolder)))
	must(0, os.Mkdir(filepath.Join(folder, "pool"), 0o700))
	normalising := loadWith(t, folder, map[string]string{
		"modules.json": `[{"path": "", "type": "sentence_transformers.models.Transformer"},
			{"path": "pool", "type": "sentence_transformers.models.Pooling"},
			{"path": "norm", "type": "sentence_transformers.models.Normalize"}]`,
		"pool/config.json": `{"pooling_mode_mean_tokens": true}`,
	})
	s, v := serve(t, named{"plain": m, "unit": normalising}, server.Options{}), want.Vectors["base"][0]
	length := math.Hypot(v[0], v[1])
	for name, vector := range map[string][]float64{"plain": v[:2], "unit": {v[0] / length, v[1] / length}} {
		got := s.succeed(embeddingsPath, object{"model": name, "input": want.Texts[0], "dimensions": 2}).vector(0)
		if !near(got, vector) {
			t.Errorf("%s: got %v, want %v", name, got, vector)
		}
	}
}

func TestRerankingMatchesSentenceTransformers(t *testing.T) {
	m, want := reranker(t)
	s := serve(t, named{"m": m}, server.Options{})
	request := object{"query": want.Question, "documents": []any{want.Texts[0], object{"text": want.Texts[1]}}}
	r := s.succeed(rerankPath, request)
	if len(r.Results) != 2 || r.Results[0].Score < r.Results[1].Score || r.Usage.Total == 0 {
		t.Fatal(r.raw)
	}
	for _, result := range r.Results {
		if math.Abs(result.Score-want.Scores[result.Index]) > 5e-5 || result.Document.Text != want.Texts[result.Index] {
			t.Errorf("got %s, want the scores %v", r.raw, want.Scores)
		}
	}
	request["top_n"], request["return_documents"] = 1, false
	best := s.succeed(rerankPath, request).Results
	if len(best) != 1 || best[0].Index != r.Results[0].Index || best[0].Document != nil {
		t.Errorf("the best one is %+v", best)
	}
}

func TestTranscriptsMatchTransformers(t *testing.T) {
	m, want := speech(t)
	s := serve(t, named{"m": m}, server.Options{})
	r := s.upload(want.wav, "model", "m", "response_format", "verbose_json", "temperature", "0.0")
	same := func(a, b segment) bool {
		return a.Text == b.Text && math.Abs(a.Start-b.Start) < 1e-3 && math.Abs(a.End-b.End) < 1e-3
	}
	if !slices.EqualFunc(r.Segments, want.Segments, same) || math.Abs(r.Duration-float64(want.Samples)/16000) > 1e-3 {
		t.Errorf("got %s, want %v", r.raw, want.Segments)
	}
	for format, start := range map[string]string{
		"json": `{"text":"` + want.text + `"}`,
		"text": want.text + "\n",
		"srt":  "1\n00:00:00,180 --> 00:00:00,460\nw28\n\n2\n",
		"vtt":  "WEBVTT\n\n00:00:00.180 --> 00:00:00.460\nw28\n\n",
	} {
		if got := s.upload(want.wav, "response_format", format).raw; !strings.HasPrefix(got, start) {
			t.Errorf("got %q, want %q", got, start)
		}
	}
	contentType, body := form(want.wav)
	for cause, r := range map[string]reply{
		"file is missing":         s.upload(nil, "model", "m"),
		"prompt is not supported": s.upload(want.wav, "prompt", "Names"),
		"temperature is not":      s.upload(want.wav, "temperature", "0.5"),
		`as "word"`:               s.upload(want.wav, "timestamp_granularities[]", "word"),
		"Klingon":                 s.upload(want.wav, "language", "Klingon"),
		"WAV":                     s.upload(bytes.Repeat([]byte("text "), 100)),
		"multipart/form-data":     s.post(audioPath, "{}"),
		"form is damaged":         must(s.try(t.Context(), http.MethodPost, audioPath, contentType, body[:len(body)/2])),
	} {
		if r.status != http.StatusBadRequest || !strings.Contains(r.Error.Message, cause) {
			t.Errorf("got %d and %s, want %s", r.status, r.raw, cause)
		}
	}
}
