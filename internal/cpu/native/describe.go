package native

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/quant"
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

// Describe describes an instruction set, on any host, with one thread. It asks each microkernel for its tile.
func Describe(m *vm.Machine) *machine.Description {
	d := *machine.Portable
	d.Name = m.Name
	d.Instructions = m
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
		Streams: kernel.QuantizedStreams,
	}
	d.Bytes = machine.ByteTile{
		Tile:  machine.Tile{Rows: kernel.ByteTileRows, Vectors: kernel.NewBytePanel(m, kernel.SpanDepth).Columns / lanes},
		Depth: kernel.SpanDepth,
	}
	for format := quant.Q8_0; format < quant.FormatCount; format++ {
		d.Quantized.BlockBytes[format] = kernel.NewBlockPanel(m, format).BlockBytes()
		d.Quantized.GroupBytes[format] = kernel.RoundedGroupBytes(m, format.Layout())
	}
	return &d
}
