package ir

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/quant"
)

// QuantAttrs belongs to a Quantize or a Dequantize.
type QuantAttrs struct{ Format quant.Format }

func (a QuantAttrs) appendKey(key []byte) []byte { return appendNumbers(key, int(a.Format)) }

// NewQuantize returns, as U8, the blocks for the last axis of x. Zeros fill up the last block.
func NewQuantize(x *Node, f quant.Format) *Node {
	require(x.DType == dtype.F32 && x.Rank() > 0, Quantize, "wrong type or rank")
	l, last := f.Layout(), x.Rank()-1
	dims := Resized(x.Dims, last, l.Count(x.Dims[last])*l.Bytes)
	return sized(Def{Op: Quantize, DType: dtype.U8, Dims: dims, Attrs: QuantAttrs{f}}, x)
}

// NewDequantize returns the first length values of the blocks along the last axis of data, as F32.
func NewDequantize(data *Node, f quant.Format, length int) *Node {
	l, last := f.Layout(), data.Rank()-1
	fits := last >= 0 && data.Dims[last] == l.Count(length)*l.Bytes
	require(data.DType == dtype.U8 && fits, Dequantize, "wrong type or size")
	dims := Resized(data.Dims, last, length)
	return sized(Def{Op: Dequantize, DType: dtype.F32, Dims: dims, Attrs: QuantAttrs{f}}, data)
}

// BlockFormat returns the format of a Quantize or a Dequantize.
func (d *Def) BlockFormat() quant.Format { return d.Attrs.(QuantAttrs).Format }

const longestQuantizedView = 32

// QuantizedView returns the blocks that n's values come from, if n is a Dequantize under any
// reshapes and permutations, and the steps from them to n. Such a node is never stored.
func QuantizedView(n *Node) (data *Node, steps []Def) {
	var chain [longestQuantizedView]*Node
	for i := range chain {
		args := n.Args()
		chain[i] = n
		if len(args) == 0 || n.Op != Reshape && n.Op != Broadcast && n.Op != Dequantize {
			break
		}
		if n.Op == Dequantize {
			for _, step := range slices.Backward(chain[:i+1]) {
				steps = append(steps, step.Def)
			}
			return args[0], steps
		}
		n = args[0]
	}
	return nil, nil
}

// Replay builds the steps of a QuantizedView again, from any blocks.
func Replay(data *Node, steps []Def, source *fault.Source) *Node {
	for _, step := range steps {
		data = New(step, data)
		data.Source = source
	}
	return data
}

// TransposedBlocks returns the Dequantize of a Param, if a Dot's second argument is the transpose of such a matrix.
func TransposedBlocks(dot *Node) *Node {
	view := dot.Arg(1)
	if dot.BatchAxes() != 0 || view.Op != Broadcast || !slices.Equal(view.BroadcastTo(), []int{1, 0}) || view.Rank() != 2 {
		return nil
	}
	if w := view.Arg(0); w.Op == Dequantize && Unreshaped(w.Arg(0)).Op == Param && w.Dims[0] == view.Dims[1] {
		return w
	}
	return nil
}

// Unreshaped returns what n is under any reshapes.
func Unreshaped(n *Node) *Node {
	for n.Op == Reshape {
		n = n.Arg(0)
	}
	return n
}
