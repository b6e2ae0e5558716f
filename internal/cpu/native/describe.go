package native

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/codegen/amd64"
	"github.com/tenon-ml/tenon/internal/codegen/arm64"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
)

// Machine describes the back end, with as many threads as Go runs now. The result must not be changed.
func (b *Backend) Machine() *machine.Description {
	d := b.description.Load()
	if threads := runtime.GOMAXPROCS(0); d.Threads != threads {
		d = new(*d)
		d.Threads = threads
		b.description.Store(d)
	}
	return d
}

// Describe returns the description of "avx2", "avx512" or "neon" on any host, or nil for another name.
// It has one thread and no optional instructions.
func Describe(name string) *machine.Description {
	if m := baseline(name); m != nil {
		return describe(m)
	}
	return nil
}

// baseline returns an instruction set without its optional parts, or nil.
func baseline(name string) *vm.Machine {
	for _, m := range []*vm.Machine{amd64.AVX2, amd64.AVX512, arm64.NEON(arm64.Extensions{})} {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// describe asks each microkernel for its tile.
func describe(m *vm.Machine) *machine.Description {
	d := *machine.Portable
	d.Name = m.Name
	d.VectorBytes = m.VectorBytes
	d.Registers = m.Registers
	d.DotProducts = m.DotProducts

	lanes := d.Lanes(dtype.F32)
	d.GEMM = machine.Tile{Rows: kernel.TileRows, Vectors: kernel.PanelColumns(m, dtype.F32) / lanes}
	for vectors := 1; vectors <= kernel.DirectVectors; vectors++ {
		d.Direct = append(d.Direct, machine.Tile{Rows: kernel.DirectPixels(m, vectors), Vectors: vectors})
	}
	d.Quantized = machine.QuantizedTile{
		Tile: machine.Tile{
			Rows: kernel.QuantizedTileRows, Vectors: kernel.NewBlockPanel(m, quant.Q8_0).Columns / lanes,
		},
		Streams:    kernel.QuantizedStreams,
		GroupBytes: kernel.RoundedGroupBytes,
	}
	for format := quant.Q8_0; format < quant.FormatCount; format++ {
		d.Quantized.BlockBytes[format] = kernel.NewBlockPanel(m, format).BlockBytes()
	}
	return &d
}
