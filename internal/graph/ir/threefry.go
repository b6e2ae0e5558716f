package ir

import "github.com/tenon-ml/tenon/internal/base/dtype"

// NewThreefry enciphers a counter with Threefry-2x32-20. The arguments are I32, as an Iota is: the key's two words,
// then the counter's. A U64 result has the first word of the output above the second, and a U32 is their XOR.
func NewThreefry(dt dtype.DType, words ...*Node) *Node {
	require(len(words) == 4 && words[0].DType == dtype.I32, Threefry, "wrong arguments")
	require(dt == dtype.U32 || dt == dtype.U64, Threefry, "wrong type")
	n := Apply(Threefry, words...)
	n.DType = dt
	return n
}

// ThreefryParity is the XOR of the key's two words and the third that follows from them.
const ThreefryParity = 0x1BD11BDA

// ThreefryRotations has the rotations of each group of four rounds.
var ThreefryRotations = [5][4]int{{13, 15, 26, 6}, {17, 29, 16, 24}, {13, 15, 26, 6}, {17, 29, 16, 24}, {13, 15, 26, 6}}

// WordArithmetic is what Threefry needs of a 32-bit word.
type WordArithmetic[W any] struct {
	Add, Xor   func(a, b W) W
	RotateLeft func(a W, bits int) W
	Const      func(bits uint32) W
}

// Threefry is the cipher of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
func (w WordArithmetic[W]) Threefry(key0, key1, x0, x1 W) (W, W) {
	keys := [3]W{key0, key1, w.Xor(w.Xor(key0, key1), w.Const(ThreefryParity))}
	x0, x1 = w.Add(x0, key0), w.Add(x1, key1)
	for group, rotations := range ThreefryRotations {
		for _, bits := range rotations {
			x0 = w.Add(x0, x1)
			x1 = w.Xor(w.RotateLeft(x1, bits), x0)
		}
		x0 = w.Add(x0, keys[(group+1)%3])
		x1 = w.Add(x1, w.Add(keys[(group+2)%3], w.Const(uint32(group+1))))
	}
	return x0, x1
}

func decomposeThreefry(n *Node) *Node {
	x0, x1 := WordArithmetic[*Node]{
		Add: func(a, b *Node) *Node { return Apply(Add, a, b) },
		Xor: func(a, b *Node) *Node { return Apply(Xor, a, b) },
		RotateLeft: func(a *Node, bits int) *Node {
			return Apply(Or, ApplyBits(ShiftLeft, a, uint64(bits)), ApplyBits(ShiftRightLogical, a, uint64(32-bits)))
		},
		Const: func(bits uint32) *Node { return Like(n.Arg(0), float64(bits)) },
	}.Threefry(n.Arg(0), n.Arg(1), n.Arg(2), n.Arg(3))
	x0, x1 = NewCast(x0, dtype.U32), NewCast(x1, dtype.U32)
	if n.DType == dtype.U32 {
		return Apply(Xor, x0, x1)
	}
	return Apply(Or, ApplyBits(ShiftLeft, NewCast(x0, dtype.U64), 32), NewCast(x1, dtype.U64))
}
