package pjrt_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/vision"
	"github.com/tenon-ml/tenon/models/whisper"
)

func someImages(count int) []vision.Image {
	paths := []string{"../models/vision/testdata/0.jpg", "../models/vision/testdata/1.png"}
	return vision.Files(slices.Repeat(paths, count)[:count]...)
}

func metered(t *testing.T, name string) (*models.Model, *pjrttest.Meter) {
	meter := pjrttest.NewMeter(tenon.DefaultDevice())
	return tinyModels()[name].load(t, tenon.OnDevice(meter.Device)), meter
}

func TestSizesThatNeverRepeatNeedFewPrograms(t *testing.T) {
	ctx := t.Context()
	words := func(count int) string { return strings.Repeat("a ", count) }
	for _, test := range []struct {
		what, model     string
		sizes, programs int
		request         func(m *models.Model, size int)
	}{
		// Two lengths by three numbers of rows, for the encoder and for its pooling.
		{"texts", "bert/bert", 40, 12, func(m *models.Model, size int) {
			must(m.Text.Embed(ctx, slices.Repeat([]string{words(size * 7 % 41)}, size)))
		}},
		// The empty cache, steps of 1, 16 and 64 tokens, and the head.
		{"prompts", "llama/lfm2", 90, 6, func(m *models.Model, size int) {
			s := m.Language.NewSequence()
			must(s.Append(ctx, someTokens(size, size)...))
			s.Release()
		}},
		// The empty cache, and a step, the logits and the scores for each of those sizes.
		{"scores", "llama/qwen3", 70, 10, func(m *models.Model, size int) {
			must(m.Language.LogProbabilities(ctx, someTokens(size, size)))
		}},
		// The empty cache, and a step and a head for 1, 8 and 32 users.
		{"users", "llama/qwen3", 20, 7, func(m *models.Model, size int) {
			var users sync.WaitGroup
			for range size {
				users.Go(func() {
					s := m.Language.NewSequence()
					must(s.Append(ctx, 1))
					must(s.Append(ctx, 2))
					s.Release()
				})
			}
			users.Wait()
		}},
		// The empty cache, the head, and an encoder and a step for each of 64 and 128 tokens.
		{"inputs", "seq2seq/t5", 100, 6, func(m *models.Model, size int) {
			must(m.Seq2Seq.Logits(ctx, someTokens(size, size), someTokens(1+size%3, size)))
		}},
		{"labelled texts", "seq2seq/classifier", 40, 1, func(m *models.Model, size int) {
			must(m.Classifier.Classify(ctx, []string{words(size)}))
		}},
		// The empty cache, the encoder, a step and the head.
		{"recordings", "whisper/english", 4, 4, func(m *models.Model, size int) {
			samples := slices.Repeat([]float32{0.5, -0.5}, 5000*size)
			for segment, err := range m.Speech.Transcribe(ctx, samples, whisper.TranscribeOptions{Beams: 1}) {
				must(segment, err)
			}
		}},
		{"images", "vision/vit", 9, 4, func(m *models.Model, size int) {
			must(m.Vision.Embed(ctx, someImages(size)))
		}},
		{"captions", "vision/clip", 20, 5, func(m *models.Model, size int) {
			must(m.Vision.EmbedTexts(ctx, slices.Repeat([]string{words(1 + size%5)}, size)))
		}},
	} {
		t.Run(test.what, func(t *testing.T) {
			model, meter := metered(t, test.model)
			for size := 1; size <= test.sizes; size++ {
				test.request(model, size)
			}
			if got := int(meter.Programs.Load()); got == 0 || got > test.programs {
				t.Errorf("%d sizes took %d programs, want at most %d", test.sizes, got, test.programs)
			}
		})
	}
}

func TestTrainingBatchesHaveFewShapes(t *testing.T) {
	model, _ := metered(t, "llama/qwen3")
	shapes := map[[3]int]bool{}
	for size := 2; size < 90; size++ {
		example := lm.Example{IDs: someTokens(size, size), Targets: make([]bool, size)}
		for i := range 1 + size*size%(size-1) + size%7*(size-3)/7 {
			example.Targets[size-1-i] = true
		}
		b := must(model.Language.NewBatch(slices.Repeat([]lm.Example{example}, 1+size%3)...))
		shapes[[3]int{b.IDs.Size(0), b.Lengths.Size(0), b.Rows.Size(0)}] = true
	}
	// From 64 to 512 tokens, each with few targets or many.
	if len(shapes) > 8 {
		t.Errorf("got the shapes %v", shapes)
	}
}

func TestALongSequenceNeedsFewTablesOfPages(t *testing.T) {
	meter := pjrttest.NewMeter(tenon.DefaultDevice())
	spec := lm.Spec{VocabSize: 32, ContextLength: 8000, Layers: 1, Groups: 1, HeadWidth: 32}
	s := must(lm.New(attendOnly{}, spec, tenon.OnDevice(meter.Device))).NewSequence()
	for range spec.ContextLength / 50 {
		must(s.Append(t.Context(), someTokens(50, 1)...))
	}
	// The empty cache, the head, and steps that see 1,024 tokens, 4,096, and all.
	if got := meter.Programs.Load(); got != 5 {
		t.Errorf("got %d programs", got)
	}
}

// attendOnly is a network of one attention, with no weights.
type attendOnly struct{}

func (attendOnly) States(s *lm.Step) tenon.Tensor {
	x := s.IDs.Cast(tenon.F32).Expand(lm.Group.Of(1), lm.Chan.Of(32))
	x = x.Mul(tenon.Iota(x.SymbolicShape(), lm.Chan).Cast(tenon.F32)).Sin()
	return s.Attend(0, x, x, x.Cos(), 1).Index(lm.Group, 0)
}

func (attendOnly) Logits(states tenon.Tensor) tenon.Tensor { return states.Rename(lm.Chan, lm.Vocab) }

func TestOnlyTokensAndLogitsCross(t *testing.T) {
	// Beside the logits, a step moves a few numbers for each token and page, and its status.
	const bookkeeping = 256
	for _, name := range []string{"llama/gemma3", "llama/qwen3.5"} {
		model, meter := metered(t, name)
		s := model.Language.NewSequence()
		must(s.Append(t.Context(), someTokens(40, 1)...))
		must(s.Append(t.Context(), 1))
		crossed := func() int64 { return meter.Uploaded.Load() + meter.Downloaded.Load() }
		before, overwritten := crossed(), meter.Overwritten.Load()
		logits := must(tenon.Data[float32](must(s.Append(t.Context(), 2))))
		if got := crossed() - before; got > int64(4*len(logits)+bookkeeping) {
			t.Errorf("%s: %d bytes crossed for %d logits", name, got, len(logits))
		}
		// Both have keys and values of two kinds, or of one kind and two recurrent states.
		if got := meter.Overwritten.Load() - overwritten; got != 4 {
			t.Errorf("%s: %d of the cache's tensors were updated in place", name, got)
		}
	}
}

// largestF32 returns the most elements that any F32 value has in a function's StableHLO.
func largestF32[In, Out any](t *testing.T, f func(In) Out, in In) (most int) {
	var text strings.Builder
	must(0, tenon.Compile(f).WriteStableHLO(t.Context(), &text, in))
	for _, match := range regexp.MustCompile(`-> \(tensor<([0-9x]+)xf32>\) `).FindAllStringSubmatch(text.String(), -1) {
		count := 1
		for size := range strings.SplitSeq(match[1], "x") {
			count *= must(strconv.Atoi(size))
		}
		most = max(most, count)
	}
	return most
}

func TestADeviceIsGivenNoLargeTemporaries(t *testing.T) {
	const matrices, width, rows = 4, 32, 64
	random := rand.New(rand.NewPCG(1, 1))
	table := randomValues(random, matrices, width, width).Quantize(tenon.Q4_0, 2)
	ids := tenon.Zeros(tenon.I32, rows)
	lookup := func(ids tenon.Tensor) tenon.Tensor { return table.Reshape(matrices*width, width).Take(0, ids) }
	if got := largestF32(t, lookup, ids); got != rows*width {
		t.Errorf("a lookup decodes %d values", got)
	}

	experts := func(in [2]tenon.Tensor) tenon.Tensor { return in[0].GroupedMatMul(table.SwapAxes(1, 2), in[1]) }
	if got := largestF32(t, experts, [2]tenon.Tensor{randomValues(random, rows, width), ids}); got > 2*matrices*width*width {
		t.Errorf("a grouped product decodes %d values", got)
	}

	const heads, pages, pageKeys = 8, 3, 16
	attend := func(in [3]tenon.Tensor) tenon.Tensor {
		return tenon.Attention(in[0], in[1], in[1], -2, -2, -1, tenon.AttentionOptions{Pages: in[2], Causal: true})
	}
	in := [3]tenon.Tensor{
		randomValues(random, heads, 1, width), randomValues(random, 10, pageKeys, width), tenon.Zeros(tenon.I32, pages),
	}
	if got := largestF32(t, attend, in); got != pages*pageKeys*width {
		t.Errorf("heads that share pages gather %d values", got)
	}
}
