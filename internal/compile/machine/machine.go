// Package machine describes a processor and its generated kernels to the compiler, as plain data.
package machine

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// Description is all that selection and planning know of where a program will run.
type Description struct {
	Name        string
	VectorBytes int // 0 if no code is generated
	Registers   int // vector ones
	DotProducts vm.DotProducts

	Instructions *vm.Machine // only for listing code; nil if none is generated

	// These are what the kernels were tuned for, in bytes, and are not asked of the processor.
	CacheLine, L1Cache, L2Cache int

	// PlanningLanes is the width for which the planner picks a loop's vector axis. That
	// decides the order of sums, so it is the same on every machine.
	PlanningLanes int

	// The register tiles of the microkernels.
	GEMM      Tile
	Quantized QuantizedTile
	Bytes     ByteTile
	Direct    []Tile // of direct convolution, whose rows are pixels: for one vector of channels, for two, and so on

	Threads int
}

// Tile is the part of a result that a microkernel keeps in registers.
type Tile struct{ Rows, Vectors int }

// QuantizedTile is the tile of the microkernel for quantised weights, and the sizes of what it reads.
type QuantizedTile struct {
	Tile
	Streams    int                    // the regions of the weights that a product of one row reads in step
	GroupBytes [quant.FormatCount]int // of quant.GroupLength activations, once rounded
	BlockBytes [quant.FormatCount]int // of one packed block of all the tile's columns
}

// ByteTile is the tile of the microkernel that sums products of bytes in 16 bits.
type ByteTile struct {
	Tile
	Depth int // of one such sum, and so the least that the kernel takes
}

// Portable describes the back end that generates no code. Other descriptions start as a copy of it.
var Portable = &Description{
	Name:          "portable",
	CacheLine:     vm.CacheLine,
	L1Cache:       32 << 10,
	L2Cache:       1 << 20,
	PlanningLanes: 8,
	Threads:       1,
}

// Generates reports whether steps run as generated code.
func (d *Description) Generates() bool { return d.VectorBytes > 0 }

// Lanes returns how many elements of a type fill a vector.
func (d *Description) Lanes(t dtype.DType) int { return d.VectorBytes / t.Size() }

// PanelColumns returns the width of the GEMM microkernel's tile, and so of a packed panel.
func (d *Description) PanelColumns(t dtype.DType) int { return d.GEMM.Vectors * d.Lanes(t) }

// MultipliesBytes reports whether one instruction multiplies whole bytes.
func (d *Description) MultipliesBytes() bool { return d.DotProducts.Has(vm.U8I8Quads | vm.I8Quads) }

// Unaliased pads a row of 32-bit elements to an odd number of cache lines, which spreads a column over a cache's sets.
func (d *Description) Unaliased(length int) int {
	line := d.CacheLine / 4
	return tiling.RoundUp(length, line) | line
}
