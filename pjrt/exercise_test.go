//go:build integration || cuda

package pjrt_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/models/seq2seq"
	"github.com/tenon-ml/tenon/models/whisper"
)

// trained lists a decoder for each kind of layer that has a gradient of its own.
var trained = []string{"llama/gemma2", "llama/lfm2", "llama/qwen3.5", "llama/qwen3-moe-q8_0"}

// findings are the numbers that a model gave, with its tokens and places among them.
type findings struct {
	*testing.T
	numbers []float32
}

func (f *findings) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *findings) addRows(rows [][]float32, err error) {
	f.Helper()
	f.check(err)
	f.numbers = append(f.numbers, slices.Concat(rows...)...)
}

func (f *findings) addTensor(x tenon.Tensor, err error) {
	f.Helper()
	f.check(err)
	values, err := tenon.Data[float32](x)
	f.addRows([][]float32{values}, err)
}

func (f *findings) addLabels(all [][]bert.Label, err error) {
	f.Helper()
	f.check(err)
	for _, label := range slices.Concat(all...) {
		f.numbers = append(f.numbers, label.Score)
	}
}

// exercise runs each kind of program that a tiny model has, at sizes that a device pads.
func exercise(t *testing.T, name string, compile ...tenon.Option) []float32 {
	m, f := tinyModels()[name].load(t, compile...), &findings{T: t}
	texts := []string{"a dog", "the quick brown fox jumps over it", "a red fox"}
	switch {
	case m.Text != nil:
		f.readTexts(m, texts)
	case m.Classifier != nil:
		f.addLabels(m.Classifier.Classify(t.Context(), texts))
	case m.Language != nil:
		f.serveUsers(m.Language)
	case m.Seq2Seq != nil:
		f.translate(m.Seq2Seq)
	case m.Speech != nil:
		f.transcribe(m.Speech)
	default:
		f.addRows(m.Vision.Embed(t.Context(), someImages(3)))
		if m.Vision.ReadsText() {
			f.addRows(m.Vision.EmbedTexts(t.Context(), []string{"a dog", "a photo of a red flower", "temple"}))
		}
	}
	if slices.Contains(trained, name) {
		f.train(m.Language, compile)
	}
	return f.numbers
}

func (f *findings) readTexts(m *models.Model, texts []string) {
	switch m.Tasks[0] {
	case "embed":
		f.addRows(m.Text.Embed(f.Context(), texts))
	case "entities":
		all, err := m.Text.Entities(f.Context(), texts)
		f.check(err)
		for _, e := range slices.Concat(all...) {
			f.numbers = append(f.numbers, e.Score, float32(e.Start), float32(e.End))
		}
	case "answer":
		a, err := m.Text.Answer(f.Context(), texts[0], texts[1])
		f.addRows([][]float32{{a.Score, float32(a.Start), float32(a.End)}}, err)
	default:
		f.addLabels(m.Text.Classify(f.Context(), texts))
	}
}

// serveUsers has three users take single tokens, in steps that they share, around prompts of different lengths.
func (f *findings) serveUsers(m *lm.Model) {
	type reply struct {
		logits tenon.Tensor
		err    error
	}
	var replies [3][]reply
	var users sync.WaitGroup
	for user := range replies {
		users.Go(func() {
			s := m.NewSequence()
			defer s.Release()
			for turn, count := range []int{1, 1, 12 + 9*user, 1, 1, 1} {
				logits, err := s.Append(f.Context(), someTokens(count, 10*user+turn)...)
				replies[user] = append(replies[user], reply{logits, err})
			}
		})
	}
	users.Wait()
	for _, r := range slices.Concat(replies[:]...) {
		f.addTensor(r.logits, r.err)
	}
}

func (f *findings) train(m *lm.Model, compile []tenon.Option) {
	rng := tenon.NewRNG(1)
	adapter, err := m.NewAdapter(&rng, lora.Config{Rank: 2})
	f.check(err)
	batch, err := m.NewBatch(lm.Example{IDs: someTokens(35, 1)}, lm.Example{IDs: someTokens(9, 2)})
	f.check(err)
	step := tenon.Compile(func(b lm.Batch) tenon.Tensor {
		loss, grads := tenon.Grad(func(a lora.Adapter) tenon.Tensor { return m.Loss(a, b, nil) }, adapter)
		all := []tenon.Tensor{loss.Reshape(1)}
		for _, g := range must(tenon.Leaves(grads)) {
			all = append(all, g.Tensor.Flatten())
		}
		return tenon.Concat(0, all...)
	}, compile...)
	f.addTensor(step.Call(f.Context(), batch))
}

func (f *findings) translate(m *seq2seq.Model) {
	f.addTensor(m.Logits(f.Context(), someTokens(11, 1), someTokens(4, 2)))
	for id, err := range m.Generate(f.Context(), someTokens(9, 3), seq2seq.GenerateOptions{Beams: 3}) {
		f.addRows([][]float32{{float32(id)}}, err)
	}
}

func (f *findings) transcribe(m *whisper.Model) {
	samples := must(tenon.Data[float32](randomValues(rand.New(rand.NewPCG(1, 1)), 1, whisper.SampleRate)))
	for segment, err := range m.Transcribe(f.Context(), samples, whisper.TranscribeOptions{Beams: 2}) {
		f.check(err)
		for _, id := range segment.Tokens {
			f.numbers = append(f.numbers, float32(id))
		}
	}
}

const tableMatrices, tableColumns, tableDepth, tableValues = 3, 8, 512, 3 * 8 * 512

// usesOfBlocks returns a function that captures a quantised table and reads it in every way, with its argument.
func usesOfBlocks(t *testing.T, format tenon.BlockFormat) (func([2]tenon.Tensor) [4]tenon.Tensor, [2]tenon.Tensor) {
	random := rand.New(rand.NewPCG(1, 1))
	table := randomValues(random, tableMatrices, tableColumns, tableDepth).Quantize(format, 2)
	must(0, tenon.Eval(t.Context(), table))
	uses := func(in [2]tenon.Tensor) [4]tenon.Tensor {
		x, chosen, matrices := in[0], in[1], table.SwapAxes(1, 2)
		return [4]tenon.Tensor{
			x.MatMul(matrices.Index(0, 1)),
			x.GroupedMatMul(matrices, chosen), // enough rows to be dealt into bins
			x.Slice(0, 0, 1).GroupedMatMul(matrices, chosen.Slice(0, 0, 1)),
			table.Reshape(tableMatrices*tableColumns, tableDepth).Take(0, chosen.MulScalar(7)),
		}
	}
	chosen := tenon.FromSlice([]int32{0, 2, 2, 1, 0, 2, 2, 2, 1, 0}, 5, 2)
	return uses, [2]tenon.Tensor{randomValues(random, 5, tableDepth), chosen}
}
