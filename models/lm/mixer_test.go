package lm_test

import (
	"math"
	"sync/atomic"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lm"
)

const mixerWidth, mixerVocab, mixerWindow, mixerTaps = 8, 32, 40, 3

// A mixer has a layer for each of its caches, all of which read the tokens' features. Its
// first logits are the sum of their results, which [mixer.want] works out from the definitions.
type mixer []lm.LayerCache

var (
	fullLayer   = lm.LayerCache{Groups: 1, HeadWidth: mixerWidth}
	windowLayer = lm.LayerCache{Groups: 1, HeadWidth: mixerWidth, Window: mixerWindow}
	convLayer   = lm.LayerCache{ConvTaps: mixerTaps, ConvChannels: mixerWidth}
	deltaLayer  = lm.LayerCache{DeltaHeads: 1, DeltaKeyWidth: mixerWidth, DeltaValueWidth: mixerWidth}

	mixers = map[string]mixer{
		"full":      {fullLayer, fullLayer},
		"window":    {windowLayer, fullLayer},
		"recurrent": {convLayer, fullLayer, deltaLayer},
	}
)

func (m mixer) model(o lm.CacheOptions) *lm.Model {
	return must(lm.New(m, lm.Spec{VocabSize: mixerVocab, ContextLength: 1 << 15, LayerCaches: m, Cache: o}))
}

func (m mixer) States(s *lm.Step) tenon.Tensor {
	ids := s.IDs.Cast(tenon.F32).Expand(lm.Group.Of(1), lm.Chan.Of(mixerWidth)).Permute(lm.Seq, lm.Group, lm.Chan)
	channels := tenon.Iota(ids.SymbolicShape(), lm.Chan).Cast(tenon.F32)
	sum := ids.MulScalar(0)
	for i, c := range m {
		x := ids.Mul(channels.AddScalar(1)).AddScalar(float64(i)).Sin()
		switch c {
		case convLayer:
			weights := tenon.FromSlice([]float32{1, 2, 3}).Named(lm.Tap).Expand(lm.Chan.Of(mixerWidth))
			sum = sum.Add(s.Convolve(i, x.Index(lm.Group, 0), weights))
		case deltaLayer:
			ones := x.Index(lm.Chan, 0).MulScalar(0).AddScalar(1)
			sum = sum.Add(s.DeltaRule(i, x, x.MulScalar(0.3), x.Cos(), ones.MulScalar(-0.01), ones.MulScalar(0.1)))
		default:
			sum = sum.Add(s.Attend(i, x, x, x.Cos(), 1))
		}
	}
	return sum.Index(lm.Group, 0)
}

func (mixer) Logits(states tenon.Tensor) tenon.Tensor {
	return tenon.Concat(lm.Chan, states, states, states, states).Rename(lm.Chan, lm.Vocab)
}

type features [mixerWidth]float64

func (a features) dot(b features) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func (m mixer) want(ids []int32) (sum features) {
	for layer, c := range m {
		x := make([]features, len(ids))
		for t, id := range ids {
			for j := range mixerWidth {
				x[t][j] = math.Sin(float64(int(id)*(j+1) + layer))
			}
		}
		last := len(x) - 1
		for j := range sum {
			switch c {
			case convLayer:
				for back := range min(mixerTaps, len(x)) {
					sum[j] += float64(mixerTaps-back) * x[last-back][j]
				}
			case deltaLayer:
				sum[j] += deltaColumn(x, j).dot(x[last])
			case windowLayer:
				sum[j] += attended(x[max(len(x)-mixerWindow, 0):], j)
			default:
				sum[j] += attended(x, j)
			}
		}
	}
	return sum
}

func attended(x []features, j int) float64 {
	var sum, total float64
	for _, key := range x {
		weight := math.Exp(key.dot(x[len(x)-1]))
		sum += weight * math.Cos(key[j])
		total += weight
	}
	return sum / total
}

func deltaColumn(x []features, j int) (column features) {
	for _, token := range x {
		for i := range column {
			column[i] *= math.Exp(-0.01)
		}
		change := 0.1 * (math.Cos(token[j]) - 0.3*column.dot(token))
		for i := range column {
			column[i] += 0.3 * token[i] * change
		}
	}
	return column
}

func (m mixer) check(t *testing.T, logits tenon.Tensor, ids []int32, tolerance float64) {
	t.Helper()
	got := must(tenon.Data[float32](logits))
	for j, want := range m.want(ids) {
		if !(math.Abs(float64(got[j])-want) < tolerance) {
			t.Errorf("after %d tokens, logit %d is %v, want %v", len(ids), j, got[j], want)
			return
		}
	}
}

// extend brings a sequence up to ids, and checks its logits.
func (m mixer) extend(t *testing.T, s *lm.Sequence, ids []int32) {
	t.Helper()
	m.check(t, must(s.Append(t.Context(), ids[s.Len():]...)), ids, 1e-3)
}

// gated is a network whose first trace waits to be let through.
type gated struct {
	lm.Network
	entered, open chan struct{}
	passed        *atomic.Bool
}

func gate(network lm.Network) gated {
	return gated{network, make(chan struct{}), make(chan struct{}), new(atomic.Bool)}
}

func (g gated) States(s *lm.Step) tenon.Tensor {
	if !g.passed.Swap(true) {
		close(g.entered)
		<-g.open
	}
	return g.Network.States(s)
}
