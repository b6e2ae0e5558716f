package gen

import (
	"context"

	"github.com/tenon-ml/tenon/internal/base/lru"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// Constants tells Prepare which buffers never change.
type Constants struct {
	Buffers []*memory.Buffer // by the plan's numbering; nil for one that varies
	Packs   *Packs
	Frame   *run.Frame // for the work of packing

	// Compute gives the value of a buffer that has only a name, for the caller to release.
	Compute func(buffer int) (*memory.Buffer, error)
}

// Packs finds the packed form of a constant for as long as some program uses it.
type Packs struct {
	Brief   bool // they last only for one call, which is not worth mapping memory for
	weights lru.Weak[string, memory.Block]
	slab    memory.Slab
	bytes   int
}

// Bytes returns the size of all that has been packed so far.
func (p *Packs) Bytes() int { return p.bytes }

func (p *Packs) Allocate(size int) (*memory.Block, error) {
	p.bytes += size
	if p.Brief {
		bytes, err := memory.Allocate(size)
		return &memory.Block{Bytes: bytes}, err
	}
	block, err := p.slab.Allocate(size)
	return &block, err
}

// WithConstant runs the step that prepare returns for buffers which hold one constant, if only for that long.
func (g *Generator) WithConstant(known *Constants, buffer int, prepare func(buffers [][]byte) run.Step) {
	source := known.Buffers[buffer]
	if source.Bytes == nil {
		var err error
		if source.InFile() {
			source, err = source.Peek(context.Background())
		} else {
			source, err = known.Compute(buffer)
		}
		if err != nil {
			g.Fail(err)
			return
		}
		defer source.Release()
	}
	buffers := make([][]byte, buffer+1)
	buffers[buffer] = source.Bytes
	if step := prepare(buffers); g.Err == nil {
		g.Fail(known.Frame.Run(step))
	}
}

// Find returns the packed form with a name, or nil.
func (p *Packs) Find(name []byte) *memory.Block { return p.weights.Get(string(name)) }

// Add names a packed form, for other programs to find.
func (p *Packs) Add(name []byte, packed *memory.Block) { p.weights.Add(string(name), packed) }
