package main

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// One step of decoding for several sequences, with grouped queries.
const (
	decodingSequences, keyHeads, headsPerGroup, headFeatures = 8, 8, 4, 64
	cacheRoom, pageSize                                      = 2048, 16
	poolPages                                                = decodingSequences * cacheRoom / pageSize
)

// Causal attention within a window. The peers' programs have these numbers too.
const windowHeads, windowLength, windowKeys = 12, 2048, 256

// attentionWorkloads pairs paged keys with the same keys side by side, and
// texts of mixed length with as many tokens in texts of equal length.
func attentionWorkloads() (all []workload) {
	queries := normal(decodingSequences, keyHeads, headsPerGroup, headFeatures)
	pool := exactInF16(poolPages, keyHeads, pageSize, headFeatures)
	cache := exactInF16(decodingSequences, keyHeads, cacheRoom, headFeatures)
	for _, format := range []struct {
		suffix string
		bytes  int
	}{{"", 4}, {"-f16", 2}} {
		all = append(all, workload{
			name: "attention-paged" + format.suffix, apart: format.suffix != "", bytes: -unreadBytes(format.bytes),
			inputs: []filler{queries, pool, pool, cacheLengths, shuffledPages},
		}, workload{
			name: "attention-contiguous" + format.suffix, apart: true, bytes: -unreadBytes(format.bytes),
			inputs: []filler{queries, cache, cache, cacheLengths},
		})
	}
	rows := normal(windowHeads, windowLength, headFeatures)
	const pairs = windowKeys*windowLength - windowKeys*(windowKeys-1)/2
	window := workload{
		name: "attention-window", inputs: []filler{rows, rows, rows}, flops: 4 * windowHeads * pairs * headFeatures,
	}

	mixed := miniLM("minilm-mixed", mixedTexts, longestText, shortestText)
	mixed.program, mixed.apart = "minilm-mixed", false
	const mean = (shortestText + longestText) / 2
	equal := miniLM("minilm-32x68", mixedTexts, mean, mean)
	equal.apart = true
	return append(all, window, mixed, equal)
}

// exactInF16 lets the peers, which stay in F32, have the same keys as a cache of 16 bits.
func exactInF16(sizes ...int) filler {
	return func(random *rand.Rand) wire.Array {
		a := normal(sizes...)(random)
		for i, v := range a.Floats {
			a.Floats[i] = float32(math.Round(float64(v)*128) / 128)
		}
		return a
	}
}

// cacheLengths fills from about half of each sequence's room to all of it, and ends within pages.
func cacheLengths(*rand.Rand) wire.Array {
	const apart = cacheRoom/2/decodingSequences + 1
	a := wire.Array{Sizes: []int{decodingSequences}}
	for i := range int64(decodingSequences) {
		a.Ints = append(a.Ints, cacheRoom-i*apart)
	}
	return a
}

// unreadBytes returns by how much the F32 keys and values that are given exceed those that a step must read.
func unreadBytes(elementBytes int) int {
	read := 0
	for _, length := range cacheLengths(nil).Ints {
		read += int(length) * elementBytes
	}
	return 2 * keyHeads * headFeatures * (4*decodingSequences*cacheRoom - read)
}

func shuffledPages(random *rand.Rand) wire.Array {
	a := wire.Array{Sizes: []int{decodingSequences, poolPages / decodingSequences}}
	for _, page := range random.Perm(poolPages) {
		a.Ints = append(a.Ints, int64(page))
	}
	return a
}

// decodingStep is the inputs of a call. Pages is absent if the keys are contiguous.
type decodingStep struct{ Q, K, V, Lengths, Pages tenon.Tensor }

func (s decodingStep) attend() tenon.Tensor {
	shared := func(x tenon.Tensor) tenon.Tensor { return x.Cast(tenon.F32).Unsqueeze(2) }
	o := tenon.AttentionOptions{KeyLength: s.Lengths, Pages: s.Pages}
	return tenon.Attention(s.Q.Unsqueeze(3), shared(s.K), shared(s.V), -2, -2, -1, o).Squeeze(3)
}

// decoding keeps the cache in the given type. Each call has other lengths and pages than the last.
func decoding(stored tenon.DType) loader {
	return func(_ wire.Task, x, _ []tenon.Tensor) (wire.Variant, error) {
		const steps = 64
		ctx, random, f := context.Background(), rand.New(rand.NewPCG(3, 4)), tenon.Compile(decodingStep.attend)
		next := decodingStep{Q: x[0], K: x[1].Cast(stored), V: x[2].Cast(stored), Lengths: x[3]}
		if len(x) > 4 {
			next.Pages = x[4]
		}
		var turns []wire.Variant
		for range steps {
			step := next
			if err := tenon.Eval(ctx, step); err != nil {
				return wire.Variant{}, err
			}
			turns = append(turns, variantOf(func() (tenon.Tensor, error) { return f.Call(ctx, step) }))
			next.Lengths = x[3].Take(0, tenon.FromSlice(random.Perm(decodingSequences)))
			if len(x) > 4 {
				next.Pages = tensorsOf([]wire.Array{shuffledPages(random)})[0]
			}
		}
		return inTurn(turns)
	}
}

func windowed(x, _ []tenon.Tensor) tenon.Tensor {
	return tenon.Attention(x[0], x[1], x[2], -2, -2, -1, tenon.AttentionOptions{Causal: true, Window: windowKeys})
}
