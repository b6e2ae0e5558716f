package random

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The ciphers with a state of 128 bits are from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
// The sizes of a U32 state say which it is for, so that a state is all that needs saving.
var (
	ThreefrySizes = []int{4}    // the key
	PhiloxSizes   = []int{2, 2} // the key, and the upper half of the counter
)

// IsState reports whether a node is the state of some cipher.
func IsState(n *ir.Node) bool {
	if n.Rank() == 0 {
		return n.DType == dtype.U64
	}
	return n.DType == dtype.U32 && (slices.Equal(n.Dims, ThreefrySizes) || slices.Equal(n.Dims, PhiloxSizes))
}

// block is four U32 words.
type block [4]*ir.Node

// wideState is a state of 128 bits, repeated for each element of a draw.
type wideState struct {
	words  block
	philox bool
}

func newWideState(state *ir.Node, dims []int) *wideState {
	ir.FixAll(state)
	w := &wideState{philox: state.Rank() == len(PhiloxSizes)}
	flat := ir.NewReshape(state, []int{len(w.words)})
	for i := range w.words {
		w.words[i] = ir.NewBroadcast(ir.NewReshape(ir.SliceAt(flat, 0, i, 1, 1), nil), dims, nil)
	}
	return w
}

func (w *wideState) encipher(counter [2]*ir.Node) block {
	high, low := ir.NewCast(counter[0], dtype.U32), ir.NewCast(counter[1], dtype.U32)
	if w.philox {
		return philox(w.words[0], w.words[1], block{high, low, w.words[2], w.words[3]})
	}
	return threefry(w.words, block{high, low, ir.Like(low, 0), ir.Like(low, 0)})
}

// bits folds each block into a U32 or a U64, as JAX does.
func (w *wideState) bits(counter [2]*ir.Node, word dtype.DType) *ir.Node {
	x := w.encipher(counter)
	high, low := xor(x[0], x[2]), xor(x[1], x[3])
	if word == dtype.U32 {
		return xor(high, low)
	}
	if w.philox {
		high, low = x[0], x[1]
	}
	return ir.Apply(ir.Or, ir.ApplyBits(ir.ShiftLeft, ir.NewCast(high, word), 32), ir.NewCast(low, word))
}

// states returns each counter's block as a state of the given sizes.
func (w *wideState) states(counter [2]*ir.Node, sizes []int) *ir.Node {
	x, dims := w.encipher(counter), counter[1].Dims
	for i, word := range x {
		x[i] = ir.NewReshape(word, append(lists.Clone(dims), 1))
	}
	return ir.NewReshape(ir.NewConcat(len(dims), x[:]...), lists.Concat(dims, sizes))
}

func xor(a, b *ir.Node) *ir.Node { return ir.Apply(ir.Xor, a, b) }

// threefry is Threefry-4x32-20.
func threefry(key, x block) block {
	const rounds, roundsPerKey = 20, 4
	rotations := [8][2]uint64{{10, 26}, {11, 21}, {13, 27}, {23, 5}, {6, 20}, {17, 11}, {25, 10}, {18, 20}}
	parity := ir.ApplyBits(ir.Xor, xor(xor(key[0], key[1]), xor(key[2], key[3])), ir.ThreefryParity)
	schedule := append(key[:], parity)
	addKey := func(number int) {
		for i := range x {
			x[i] = ir.Apply(ir.Add, x[i], schedule[(number+i)%len(schedule)])
		}
		x[3] = ir.ApplyBits(ir.Add, x[3], uint64(number))
	}
	addKey(0)
	for round := range rounds {
		for pair, by := range rotations[round%len(rotations)] {
			a, b := 2*pair, 2*pair+1
			x[a] = ir.Apply(ir.Add, x[a], x[b])
			wrapped := ir.ApplyBits(ir.ShiftRightLogical, x[b], 32-by)
			x[b] = xor(ir.Apply(ir.Or, ir.ApplyBits(ir.ShiftLeft, x[b], by), wrapped), x[a])
		}
		x[1], x[3] = x[3], x[1]
		if (round+1)%roundsPerKey == 0 {
			addKey((round + 1) / roundsPerKey)
		}
	}
	return x
}

// philox is Philox-4x32-10.
func philox(key0, key1 *ir.Node, x block) block {
	const (
		rounds                   = 10
		multiplier0, multiplier1 = 0xD2511F53, 0xCD9E8D57
		increment0, increment1   = 0x9E3779B9, 0xBB67AE85
	)
	for range rounds {
		high0, low0 := wideProduct(x[0], multiplier0)
		high1, low1 := wideProduct(x[2], multiplier1)
		x = block{xor(xor(high1, x[1]), key0), low1, xor(xor(high0, x[3]), key1), low0}
		key0, key1 = ir.ApplyBits(ir.Add, key0, increment0), ir.ApplyBits(ir.Add, key1, increment1)
	}
	return x
}

func wideProduct(x *ir.Node, by uint64) (high, low *ir.Node) {
	product := ir.ApplyBits(ir.Mul, ir.NewCast(x, dtype.U64), by)
	return ir.NewCast(ir.ApplyBits(ir.ShiftRightLogical, product, 32), dtype.U32), ir.ApplyBits(ir.Mul, x, by)
}
