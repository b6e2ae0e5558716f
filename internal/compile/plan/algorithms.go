package plan

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// Algorithm is how generated code computes a step, with every choice made. Package selection
// picks one of the types in this file, and a back end only carries it out.
type Algorithm interface {
	// describe returns the kernel with the decisive choices, and how the work is divided.
	describe() (kernel, division string)
}

// Generated is a loop, or a call that has just one generated form.
type Generated struct{}

// MatmulTasks divides a Matmul. A task computes one range of the rows by one of the columns.
type MatmulTasks struct {
	Matmul        // a copy, whose operands have their Packing. If that is in words, so is the depth
	Rows, Columns tiling.Axis
	TileRows      int  // of the microkernel
	StagesC       bool // the sums go to scratch memory, and only the epilogue writes the result
	Cycles        int  // of all the tasks, roughly
}

// GEMM multiplies in floats or 32-bit integers. It expands a quantised B, a cache tile at a time.
type GEMM struct {
	MatmulTasks
	Depths       tiling.Axis // a task takes them in turn
	Panel, Strip int         // the columns of a full register tile, and of one call of the microkernel
	Across       bool        // register tiles follow one another along the rows of the result, not down a strip
	LongestChain int         // the most depth that is summed in registers before it is added to the result
	StagedDepth  int         // the most depth of A that is packed at once
}

// PacksBPerTask reports whether each task makes its own panels of B.
func (g *GEMM) PacksBPerTask() bool {
	return g.B.Packing.When == PackedPerTask || g.B.Blocks != 0 || g.B.RowLength != 0
}

// ImplicitGEMM is a convolution as a GEMM whose A is a view of the input's patches.
type ImplicitGEMM struct{ GEMM }

// QuantizedGEMM rounds the rows of A to bytes, and multiplies them by quantised weights in integers.
type QuantizedGEMM struct{ MatmulTasks }

// ByteGEMM multiplies U8 by constant I8 as they are, and sums a few products at a time in 16 bits. For that to be
// exact, large weights have their excess multiplied apart. If packing finds too much of it, Fallback runs instead.
type ByteGEMM struct {
	MatmulTasks // whose depth counts bytes
	Fallback    *GEMM
}

// DirectConv sums a convolution's products as they lie, with no padded or packed copy of the input.
type DirectConv struct {
	*Conv
	Tiles, Tasks tiling.Axis // of a row's pixels: those of one register tile, and of one task
	Channels     []ChannelPart
	SumsStride   int // from one pixel to the next, in scratch memory
	Cycles       int
}

// ChannelPart is the channels of one call of a direct convolution's kernel. It has Outs outputs from Out
// on of each group, for Bundles bundles of Groups groups from Group on. A bundle shares its vectors.
type ChannelPart struct {
	Group, Groups, Bundles int
	Out, Outs              int
}

// Winograd convolves tiles of the result with one matrix product for each point of the transform.
type Winograd struct {
	Conv                          // a copy, whose B has its Packing
	Rows, Pixels    tiling.Axis   // of the result, by tile
	Batches, Panels tiling.Axis   // a task takes one batch of all the tiles for one panel of the output channels
	Fallback        []ChannelPart // of the direct sums that replace a tile that is not finite
	Cycles          int
}

// Points returns the number of points in a tile's transform.
func (w *Winograd) Points() int { return w.Down.Winograd().Points * w.Along.Winograd().Points }

// PointType returns the type of the transformed inputs and weights.
func (w *Winograd) PointType() dtype.DType {
	if w.DType == dtype.I32 {
		return dtype.I16
	}
	return w.DType
}

// Words returns the depth of each point's product, in the 32-bit words that the input channels of all pieces fill.
func (w *Winograd) Words() int {
	return w.Down.Winograd().Pieces * w.Along.Winograd().Pieces * w.In * w.PointType().Size() / w.DType.Size()
}

// PanelBytes returns the size of one panel of the transformed weights, whose rows are whole cache lines.
func (w *Winograd) PanelBytes(cacheLine int) int {
	return w.Points() * w.Words() * tiling.RoundUp(w.Panels.Size*w.DType.Size(), cacheLine)
}

// TiledAttention takes panels of queries through the keys with an online softmax, as FlashAttention does.
type TiledAttention struct {
	Attention
	Panel  int         // queries, one in each lane of a register tile
	Tasks  tiling.Axis // of the queries: at most MostPanelsPerTask panels each
	Cycles int

	// Lone, if set, takes each query that shares no key with its neighbours, and would leave a panel
	// almost empty. Such are the sequences that decode, in a packed batch. All batch entries have the same ranges.
	Lone *SingleQueryAttention
}

// MostPanelsPerTask bounds the queries that share one pass over the keys.
const MostPanelsPerTask = 4

// SingleQueryAttention splits the keys among tasks, each of which serves all the heads that share them.
type SingleQueryAttention struct {
	Attention
	Heads, HeadAxis int // the axis is a batch one, and counts only if there are several

	CyclesPerKey int
}

// AttentionGradient gives each task a whole batch entry, and computes the weights again a panel of queries at a time.
type AttentionGradient struct {
	Attention
	Panel  int
	Cycles int
}
