package whisper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/tenontest"
)

// A testCase is written by tools/reference/seq2seq_cases.py.
type testCase struct {
	modeltest.Case
	Search   json.RawMessage
	Hearings []hearing
}

type hearing struct {
	TranscribeOptions
	Samples  int
	File     string
	Segments []wantedSegment
	Logits   []float32 // after the start token, in the first window
}

type wantedSegment struct {
	Start, End float64
	Words      []int32
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func collect(segments iter.Seq2[Segment, error]) (all []Segment, err error) {
	for s, err := range segments {
		if err != nil {
			return all, err
		}
		all = append(all, s)
	}
	return all, nil
}

func readCases() (cases map[string]testCase) {
	must(0, textfile.ReadJSON("testdata/cases.json", &cases))
	return cases
}

func (c testCase) load(t *testing.T, changes, preprocessor string) (*Model, error) {
	return Load(t.Context(), c.folder(t, changes, preprocessor), Options{})
}

func (c testCase) folder(t *testing.T, changes, preprocessor string) string {
	vocab := map[string]int{}
	for id := range 40 {
		vocab[fmt.Sprint("w", id)] = id
	}
	words := fmt.Sprintf(`{"model":{"type":"BPE","merges":[],"vocab":%s}}`, must(json.Marshal(vocab)))
	folder := c.Folder(t, tenon.F16, changes)
	for file, text := range map[string]string{
		"generation_config.json": string(c.Search), "tokenizer.json": words, "preprocessor_config.json": preprocessor,
	} {
		must(0, os.WriteFile(filepath.Join(folder, file), []byte(text), 0o600))
	}
	return folder
}

func chirp(count int) []float32 {
	samples := make([]float32, count)
	for at := range samples {
		i := float64(at)
		samples[at] = float32((i + 1000) / 200000 * math.Sin(i*i/30000) * math.Sin(i/2500))
	}
	return samples
}

// check compares segments, and the logits of the samples, with those of transformers.
func (h hearing) check(t *testing.T, m *Model, samples []float32, segments []Segment) {
	t.Helper()
	same := func(got Segment, want wantedSegment) bool {
		words := slices.DeleteFunc(slices.Clone(got.Tokens), func(id int32) bool { return id >= m.search.Stop[0] })
		apart := max(math.Abs(got.Start.Seconds()-want.Start), math.Abs(got.End.Seconds()-want.End))
		return slices.Equal(words, want.Words) && apart < 1e-3
	}
	if len(segments) == 0 || !slices.EqualFunc(segments, h.Segments, same) {
		t.Errorf("%s %+v:\n got %v\nwant %v", h.File, h.TranscribeOptions, segments, h.Segments)
	}
	work, run := must(m.newTranscription(t.Context(), h.TranscribeOptions, nil)), m.decoder.Start()
	defer run.Release()
	must(0, work.survey(must(newWindow(&sliceSource{samples}, m.frames))))
	logits := must(work.encode(run, must(newWindow(&sliceSource{samples}, m.frames))))
	tenontest.Within(t, tenon.FromSlice(logits), tenon.Wrap(h.Logits), tenontest.Tolerance{Abs: 1e-4})
}

func TestSegmentsMatchTransformers(t *testing.T) {
	for name, c := range readCases() {
		t.Run(name, func(t *testing.T) {
			m := must(c.load(t, "{}", "{}"))
			for _, h := range c.Hearings {
				samples := chirp(h.Samples)
				h.check(t, m, samples, must(collect(m.Transcribe(t.Context(), samples, h.TranscribeOptions))))
			}
		})
	}
}

func TestSilenceHasNoSegments(t *testing.T) {
	m := must(readCases()["multilingual"].load(t, "{}", "{}"))
	for _, count := range []int{0, 1, hop, 2 * SampleRate, 9 * SampleRate} {
		var done time.Duration
		o := TranscribeOptions{Progress: func(d, _ time.Duration) { done = d }}
		if got := must(collect(m.Transcribe(t.Context(), make([]float32, count), o))); len(got) > 0 {
			t.Errorf("%d samples gave %v", count, got)
		}
		if want := durationOf(int64(count / hop * hop)); done != want {
			t.Errorf("progress ended at %v, not %v", done, want)
		}
	}
}

func TestSegmentsLieInOrderWithinAnyLength(t *testing.T) {
	m := must(readCases()["english"].load(t, "{}", "{}"))
	for _, count := range []int{hop, margin + 1, 31999, 32001, 32119, 32120, 32121, 32160, 64000, 64121} {
		var last time.Duration
		for _, s := range must(collect(m.Transcribe(t.Context(), chirp(count), TranscribeOptions{Timestamps: true}))) {
			if s.Start < last || s.End < s.Start || s.End > durationOf(int64(count)) {
				t.Errorf("of %d samples, %v follows %v", count, s, last)
			}
			last = s.End
		}
	}
}

func TestTranscribeRefusesBadInput(t *testing.T) {
	cases := readCases()
	english, multilingual := must(cases["english"].load(t, "{}", "{}")), must(cases["multilingual"].load(t, "{}", "{}"))
	for _, c := range []struct {
		model  *Model
		sample float64
		o      TranscribeOptions
		want   string
	}{
		{english, 0, TranscribeOptions{Language: "fr"}, "knows only English"},
		{english, 0, TranscribeOptions{Translate: true}, "cannot translate"},
		{multilingual, 0, TranscribeOptions{Language: "Klingon"}, `the language "Klingon"`},
		{multilingual, 0, TranscribeOptions{Beams: -1}, "number of beams"},
		{multilingual, math.NaN(), TranscribeOptions{}, "not finite"},
		{multilingual, math.Inf(1), TranscribeOptions{}, "not finite"},
	} {
		_, err := collect(c.model.Transcribe(t.Context(), []float32{float32(c.sample)}, c.o))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestTranscriptionStops(t *testing.T) {
	m, samples := must(readCases()["english"].load(t, "{}", "{}")), chirp(9*SampleRate)
	for range m.Transcribe(t.Context(), samples, TranscribeOptions{}) {
		break // the loop panics if anything more is yielded
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := TranscribeOptions{Progress: func(_, _ time.Duration) { cancel() }}
	if _, err := collect(m.Transcribe(ctx, samples, o)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestLoadNamesWhatItRefuses(t *testing.T) {
	c := readCases()["english"]
	for _, refused := range []struct{ changes, preprocessor, want string }{
		{`{"model_type":"t5"}`, "{}", "tenon generate"},
		{`{"architectures":["WhisperForAudioClassification"]}`, "{}", `"WhisperForAudioClassification"`},
		{"{}", `{"hop_length":128}`, `unsupported setting "hop_length"`},
		{"{}", `{"feature_size":80}`, `unsupported setting "feature_size"`},
	} {
		_, err := c.load(t, refused.changes, refused.preprocessor)
		if err == nil || !strings.Contains(err.Error(), refused.want) {
			t.Errorf("got %v, want %s", err, refused.want)
		}
	}
}
