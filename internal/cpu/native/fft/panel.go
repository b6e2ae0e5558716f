package fft

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/fft"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// panels is a worker's two panels, between which the stages of a transform go back and forth.
type panels struct {
	frame          []uint64
	current, spare uint64
}

func (p *panels) call(code *run.Code, to uint64, table []byte) {
	p.frame[kernel.PanelFrom] = p.current
	p.frame[kernel.PanelTo] = to
	p.frame[kernel.PanelTable] = uint64(memory.Address(table))
	code.Call(p.frame)
}

// stage is the kernel and the twiddles for one pass over a panel.
type stage struct {
	code     *run.Code
	twiddles []byte
}

func newStages(g *gen.Generator, part dtype.DType, length int, inverse bool) (prepared []stage) {
	stages, _ := fft.Stages(length, inverse)
	for _, s := range stages {
		prepared = append(prepared, stage{
			g.Code(kernel.Butterflies{Stage: s, DType: part}), complexTable(part, s.Twiddles(nil)),
		})
	}
	return prepared
}

func (p *panels) transform(stages []stage) {
	for _, s := range stages {
		p.call(s.code, p.spare, s.twiddles)
		p.current, p.spare = p.spare, p.current
	}
}

// rotate multiplies the first terms by a table, if there is one.
func (p *panels) rotate(code *run.Code, terms int, table []byte) {
	if len(table) > 0 {
		p.call(code, uint64(terms), table)
	}
}

// complexTable stores values with parts of the given type.
func complexTable(part dtype.DType, values []complex128) []byte {
	parts := memory.As[float64](memory.BytesOf(values))
	if part == dtype.F64 {
		return memory.BytesOf(parts)
	}
	narrow := make([]float32, len(parts))
	for i, v := range parts {
		narrow[i] = float32(v)
	}
	return memory.BytesOf(narrow)
}

// signals is the argument or the result of a transform: rows of terms, each of one or two parts.
type signals struct {
	plan.Access  // with a stride for each axis of the rows
	terms, parts int
	termStride   int // in parts
}

func signalsOf(a plan.Access, terms int) signals {
	last := len(a.Strides) - 1
	s := signals{Access: a, terms: terms, parts: a.DType.Size() / a.DType.Part().Size()}
	s.Strides, s.termStride = a.Strides[:last], a.Strides[last]*s.parts
	return s
}

// at returns the address of one term of a row.
func (s *signals) at(w *gen.Workspace, rows []int, row, term int) uint64 {
	return gen.Locate(w.Frame.Buffers, &s.Access, plan.OffsetOf(row, rows, s.Strides)+term*s.termStride/s.parts)
}
