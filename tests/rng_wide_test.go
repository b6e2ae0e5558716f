package tenon_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestWideKeysGiveRandom123sKnownAnswers(t *testing.T) {
	// The first state of a split is the block for the counter 0, and the next state that for 2^64 - 1.
	first := func(a tenon.RNGAlgorithm) tenon.RNG { return tenon.NewRNG128(a, 0, 0).Split(1)[0] }
	_, afterOnes := tenon.NewRNG128(tenon.Philox, math.MaxUint64, math.MaxUint64).Bits(tenon.NewShape(tenon.U8))
	for r, want := range map[tenon.RNG][]uint32{
		first(tenon.Threefry): {0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8},
		first(tenon.Philox):   {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
		afterOnes:             {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
	} {
		tenontest.Equal(t, r.State.Flatten(), tenon.FromSlice(want))
	}
}

func TestTheWordsOfAWideKey(t *testing.T) {
	const high, low = 1<<32 | 2, 3<<32 | 4
	tenontest.Equal(t, tenon.NewRNG128(tenon.Threefry, high, low).State, tenon.FromSlice([]uint32{1, 2, 3, 4}))
	tenontest.Equal(t, tenon.NewRNG128(tenon.Philox, high, low).State, tenon.FromSlice([]uint32{3, 4, 1, 2}, 2, 2))
	expectError(t, tenon.NewRNG128(7, 0, 0).State.Err(), tenon.ErrValue, "7 is no RNGAlgorithm")
}

func TestWideGeneratorsInLoopsAndBatches(t *testing.T) {
	noise := func(r tenon.RNG, _ tenon.Tensor) (tenon.RNG, tenon.Tensor) {
		values, r := r.Normal(tenon.NewShape(tenon.F32, 5000), 0, 1)
		return r, values
	}
	for _, algorithm := range []tenon.RNGAlgorithm{tenon.Threefry, tenon.Philox} {
		r := tenon.NewRNG128(algorithm, 9, 1)
		next, a := noise(r, tenon.Tensor{})
		_, b := noise(next, tenon.Tensor{})
		_, looped := tenon.Scan(noise, r, vector(0, 0), 0)
		tenontest.Equal(t, looped, tenon.Stack(0, a, b))

		moments := tenon.Stack(0, a.Mean(), a.Mul(a).Mean(), a.Mul(b).Mean())
		tenontest.Within(t, moments, vector(0, 1, 0), tenontest.Tolerance{Abs: 0.07}) // 3.5 standard errors

		draw := func(r tenon.RNG) tenon.Tensor { _, values := noise(r, tenon.Tensor{}); return values }
		batched := tenon.Vmap(draw, 0)(tenon.RNG{State: tenon.Stack(0, r.State, next.State)})
		tenontest.Equal(t, batched, tenon.Stack(0, a, b))
	}
}
