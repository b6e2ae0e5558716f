package plan

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Work is the least that a step must do.
type Work struct {
	FLOPs    float64 // of its products by their definition, with two for each term
	Executed float64 // fewer, by Winograd's method

	// The memory that it reads or writes: the plan's inputs, and all else.
	InputBytes, OwnBytes float64
}

// Times returns a share of the work. Weights are read whole, whatever the share.
func (w Work) Times(share float64) Work {
	return Work{w.FLOPs * share, w.Executed * share, w.InputBytes, w.OwnBytes * share}
}

// NeededShare returns how much of the step a run with the given extents needs.
func (s *Step) NeededShare(extents []int) float64 {
	l := s.elementLoop()
	if l == nil && s.Call.Needed == nil {
		return 1
	}
	if l == nil {
		dims := s.Call.Args[0].Dims[:len(s.Call.Needed)]
		return count(NeededDims(dims, s.Call.Needed, extents)) / count(dims)
	}
	share := count(NeededDims(l.Dims, l.Needed, extents)) / count(l.Dims)
	if m, ok := s.Product.(*Matmul); ok && m.NeededDepth != 0 {
		share *= float64(extents[m.NeededDepth]) / float64(m.Depth)
	}
	return share
}

// Work takes the contents of the buffers as they are before the step, since those say which keys attention sees.
func (s *Step) Work(contents [][]byte, buffers []Buffer) (w Work) {
	touch := func(a *Access, elements float64) {
		if a.Buffer == NoBuffer {
			return
		}
		bytes := min(elements*float64(a.DType.Bits())/8, float64(buffers[a.Buffer].Bytes))
		if buffers[a.Buffer].Role == Input {
			w.InputBytes += bytes
		} else {
			w.OwnBytes += bytes
		}
	}
	executed := 1.0
	if s.Product != nil {
		var ofA, ofB float64
		ofA, ofB, executed = s.Product.work(buffers)
		parts := s.Product.Parts()
		w.FLOPs = 2 * count(parts.Epilogue.Dims) * float64(parts.Depth)
		touch(&parts.A.Access, ofA)
		touch(&parts.B.Access, ofB)
	}
	if m := s.source(); m != nil {
		ofA, ofB, _ := m.work(buffers)
		w.FLOPs += 2 * count(m.Epilogue.Dims) * float64(m.Depth)
		touch(&m.A.Access, ofA)
		touch(&m.B.Access, ofB)
	}
	if loop := s.elementLoop(); loop != nil {
		for i := range loop.Accesses {
			touch(&loop.Accesses[i], loop.Accesses[i].distinct(loop.Dims))
		}
	} else {
		w.FLOPs = s.Call.work(contents, touch)
	}
	w.Executed = executed * w.FLOPs
	return w
}

func (c *Call) work(contents [][]byte, touch func(a *Access, elements float64)) (flops float64) {
	if c.Def.Op.IsControl() {
		return 0 // the work is in its bodies
	}
	args, written := c.Args, count(c.Def.Dims)
	switch c.Def.Op {
	case ir.Dot:
		flops = 2 * written * count(args[0].Dims[len(args[0].Dims)-1:])
	case ir.Conv:
		flops = 2 * written * count(args[1].Dims[1:len(args[1].Dims)-1])
	case ir.Attention, ir.AttentionGrad:
		args = lists.Clone(args)
		a := c.Attention()
		flops = a.work(args, contents)
	case ir.Scatter:
		written = count(args[len(args)-1].Dims)
	}
	for i := range c.Results {
		touch(&c.Results[i].Access, count(c.Results[i].Dims))
	}
	if !c.Def.IsTuple() {
		touch(&c.Out, written)
	}
	for i := range args {
		if c.Def.IsTuple() || args[i].Buffer != c.Out.Buffer {
			touch(&args[i].Access, args[i].distinct(args[i].Dims))
		}
	}
	return flops
}

func count(dims []int) float64 {
	product := 1.0
	for _, size := range dims {
		product *= float64(size)
	}
	return product
}

// distinct returns how many elements the access visits, at most.
func (a *Access) distinct(dims []int) float64 {
	elements := 1.0
	for axis, size := range dims {
		if a.Moves(axis) {
			elements *= float64(size)
		}
	}
	return elements
}

// InputBytes returns the size of all the inputs together.
func (p *Plan) InputBytes() (bytes int) {
	for _, b := range p.Buffers {
		if b.Role == Input {
			bytes += b.Bytes
		}
	}
	return bytes
}

// Producers returns, for each step, the earlier ones that wrote to the buffers that it reads.
func (p *Plan) Producers() [][]int {
	producers, writers := make([][]int, len(p.Steps)), make([][]int, len(p.Buffers))
	for i := range p.Steps {
		results := p.Steps[i].stores()
		for _, a := range p.Steps[i].accesses() {
			updates := p.Steps[i].Call != nil && p.Steps[i].Call.Def.Op == ir.Scatter
			if a.Buffer != NoBuffer && (updates || !slices.Contains(results, a)) {
				producers[i] = append(producers[i], writers[a.Buffer]...)
			}
		}
		slices.Sort(producers[i])
		producers[i] = slices.Compact(producers[i])
		for _, a := range results {
			if slices.ContainsFunc(writers[a.Buffer], func(w int) bool { return slices.Contains(producers[i], w) }) {
				writers[a.Buffer] = nil // this step stands for them
			}
			writers[a.Buffer] = append(writers[a.Buffer], i)
		}
	}
	return producers
}
