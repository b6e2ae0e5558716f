package plan

import (
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Lookup is an access that reads whole rows of a table, such as embeddings, at indices that are known before its step.
type Lookup struct {
	Buffer int

	index      *Access
	dims       []int // of the loop
	pitch      int   // bytes from one row to the next
	first, end int   // the bytes that are read for an index of 0
}

// leastRowBytes is the size under which going through the indices would cost about as much as the step.
const leastRowBytes = 256

// lookup returns one of the step's accesses as a Lookup, if it is one.
func (s *Step) lookup(a *Access) (Lookup, bool) {
	loop := s.Loop
	if s.Product != nil {
		if p := s.Product.Parts(); a != &p.A.Access && a != &p.B.Access {
			loop = p.Epilogue
		}
	}
	if loop == nil || len(a.Indirect) != 1 || a.DType.Bits() < 8 || len(a.Strides) != len(loop.Dims) {
		return Lookup{}, false
	}
	term := a.Indirect[0]
	if term.Index.Buffer == NoBuffer || len(term.Index.Indirect) > 0 {
		return Lookup{}, false
	}
	first, last := a.Offset, a.Offset
	for axis, stride := range a.Strides {
		reach := stride * (loop.Dims[axis] - 1)
		first += min(reach, 0)
		last += max(reach, 0)
	}
	size := a.DType.Size()
	l := Lookup{a.Buffer, term.Index, loop.Dims, term.Scale * size, first * size, (last + 1) * size}
	return l, l.pitch >= leastRowBytes && l.end-l.first <= l.pitch
}

// EachRow calls visit with the bytes of each row that the step will read from these buffers, until it fails.
func (l *Lookup) EachRow(buffers [][]byte, visit func(first, end int) error) error {
	return l.eachRowFrom(0, l.index.Offset, memory.As[int64](buffers[l.index.Buffer]), visit)
}

func (l *Lookup) eachRowFrom(axis, position int, indices []int64, visit func(first, end int) error) error {
	if axis == len(l.dims) {
		start := int(indices[position]) * l.pitch
		return visit(start+l.first, start+l.end)
	}
	count, stride := l.dims[axis], l.index.Strides[axis]
	if stride == 0 {
		count = min(count, 1)
	}
	for i := range count {
		if err := l.eachRowFrom(axis+1, position+i*stride, indices, visit); err != nil {
			return err
		}
	}
	return nil
}

// Reads says what the steps need of each buffer while they run, if it is a constant. They do not need
// a weight that is packed beforehand, nor what a branch or a loop captures, which is its body's constant.
// whole is by buffer, and lookups by step.
func (p *Plan) Reads() (whole []bool, lookups [][]Lookup) {
	whole, lookups = make([]bool, len(p.Buffers)), make([][]Lookup, len(p.Steps))
	for i := range p.Steps {
		step := &p.Steps[i]
		for _, a := range step.accesses() {
			if a.Buffer == NoBuffer || step.packs(a) || step.captures(a) {
				continue
			}
			if l, ok := step.lookup(a); ok {
				lookups[i] = append(lookups[i], l)
			} else {
				whole[a.Buffer] = true
			}
		}
	}
	return whole, lookups
}

// packs reports whether the step needs a constant only to pack it. Winograd's method also
// reads its weights as they are, for a tile that is not finite.
func (s *Step) packs(a *Access) bool {
	m, isMatmul := s.Product.(*Matmul)
	if !isMatmul {
		m = s.source()
	}
	return m != nil && m.Weights() != nil && a == &m.B.Access
}

func (s *Step) captures(a *Access) bool {
	if s.Call == nil || !s.Call.Def.Op.IsControl() {
		return false
	}
	first := s.Call.Def.FirstCapture()
	if s.Call.Def.Op == ir.Cond {
		first++ // its bodies do not take the condition
	}
	for i := first; i < len(s.Call.Args); i++ {
		if a == &s.Call.Args[i].Access {
			return true
		}
	}
	return false
}

// ReadUnpacked reports, for each buffer, whether a step needs it other than as the weights of a Matmul.
func (p *Plan) ReadUnpacked() []bool {
	read := make([]bool, len(p.Buffers))
	for i := range p.Steps {
		step := &p.Steps[i]
		for _, a := range step.accesses() {
			if a.Buffer != NoBuffer && !step.packs(a) {
				read[a.Buffer] = true
			}
		}
	}
	return read
}
