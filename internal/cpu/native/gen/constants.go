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

	// Weights is the value of the step's weights, if their entry in Buffers is only a name and they are not packed yet.
	Weights *memory.Buffer
}

// Mask reports, for each buffer, whether it is constant.
func (c *Constants) Mask() []bool {
	mask := make([]bool, len(c.Buffers))
	for i, buffer := range c.Buffers {
		mask[i] = buffer != nil
	}
	return mask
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

// WithConstant runs the step that prepare returns for buffers which hold constant weights, if only for that long.
func (g *Generator) WithConstant(known *Constants, buffer int, prepare func(buffers [][]byte) run.Step) {
	source := known.Buffers[buffer]
	switch {
	case known.Weights != nil:
		source = known.Weights
	case source.InFile():
		values, err := source.Peek(context.Background())
		if err != nil {
			g.Fail(err)
			return
		}
		defer values.Release()
		source = values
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
