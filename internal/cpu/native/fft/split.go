package fft

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/fft"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// splitFourier transforms a long row as a matrix: down its columns, by twiddles, and down the
// columns of the transpose. Each row has two arrays in the frame's shared memory, with all
// the real parts before the imaginary ones.
type splitFourier struct {
	*fourier
	g                *gen.Generator
	passes           [2]columnPass
	chunksIn         tiling.Axis
	chunksOut        tiling.Axis
	loaders, storers tiling.ByLength[gen.Mover]
	rotation         *run.Code
	conjugated       *run.Code
	first, second    gen.Region
}

// columnPass transforms the columns of one of a row's arrays into the other.
type columnPass struct {
	length           int
	columns          tiling.Axis
	loaders, storers tiling.ByLength[gen.Mover]
	there, back      []stage
}

const (
	termsPerCopy   = 4096
	termsPerThread = 1 << 15 // in the rows that are under way together, which should stay in the cache
)

// squarest returns the largest divisor of n that is not above its square root.
func squarest(n int) (divisor int) {
	for d := 1; d*d <= n; d++ {
		if n%d == 0 {
			divisor = d
		}
	}
	return divisor
}

func splitStep(g *gen.Generator, t *fourier) run.Step {
	s := &splitFourier{
		fourier: t, g: g, chunksIn: tiling.BySize(t.in.terms, termsPerCopy),
		chunksOut: tiling.BySize(t.out.terms, termsPerCopy),
	}
	short := squarest(t.padded)
	s.passes = [2]columnPass{s.columnPass(short, true), s.columnPass(t.padded/short, false)}
	planes := gen.Strided(t.part, t.padded, 1)
	s.loaders = tiling.ForLengths(s.chunksIn, func(terms int) gen.Mover {
		return g.Mover([]int{t.in.parts, terms}, gen.Strided(t.in.DType.Part(), 1, t.in.termStride), planes)
	})
	s.storers = tiling.ForLengths(s.chunksOut, func(terms int) gen.Mover {
		return g.Mover([]int{t.out.parts, terms}, planes, gen.Strided(t.part, 1, t.out.termStride))
	})
	s.rotation = g.Code(kernel.Rotation{DType: t.part, PerLane: true})
	s.conjugated = g.Code(kernel.Rotation{DType: t.part, PerLane: true, Conjugate: true})
	s.first = g.Reserve(t.panelBytes(t.padded / short))
	s.second = g.Reserve(t.panelBytes(t.padded / short))
	return s.run
}

func (s *splitFourier) columnPass(length int, transposes bool) columnPass {
	g, width := s.g, s.padded/length
	pass := columnPass{
		length: length, columns: tiling.BySize(width, s.lanes), there: newStages(g, s.part, length, s.Inverse),
	}
	if s.padded != s.Length {
		pass.back = newStages(g, s.part, length, !s.Inverse)
	}
	panel, matrix := gen.Strided(s.part, 2*s.lanes, s.lanes, 1), gen.Strided(s.part, width, s.padded, 1)
	pass.loaders = tiling.ForLengths(pass.columns, func(columns int) gen.Mover {
		return g.Mover([]int{length, 2, columns}, matrix, panel)
	})
	pass.storers = tiling.ForLengths(pass.columns, func(columns int) gen.Mover {
		if transposes {
			return g.Mover([]int{2, columns, length}, gen.Strided(s.part, s.lanes, 1, 2*s.lanes),
				gen.Strided(s.part, s.padded, length, 1))
		}
		return g.Mover([]int{length, 2, columns}, panel, matrix)
	})
	return pass
}

// sweep is one column pass, with the tables that multiply its panels before and after.
type sweep struct {
	pass          int
	back          bool
	before, after []byte
}

func (s *splitFourier) run(f *run.Frame) error {
	tables, total := s.tables(f), ir.Product(s.rows)
	sweeps := []sweep{{0, false, tables.before, tables.twiddles}, {1, false, nil, tables.filter}}
	if s.padded != s.Length {
		sweeps = append(sweeps, sweep{0, true, nil, tables.twiddles}, sweep{1, true, nil, tables.after})
	}
	batches := tiling.BySize(total, max(termsPerThread*f.Threads()/s.padded, 1))
	err := f.Share(batches.Size * 2 * s.arrayBytes())
	for batch := 0; batch < batches.Count && err == nil; batch++ {
		first, rows := batches.At(batch)
		phase := func(tasks, cycles int, body func(w *gen.Workspace, slot, task int)) {
			if err == nil {
				err = s.g.Step(rows*tasks, rows*cycles, func(w gen.Workspace, task int) {
					body(&w, task/tasks, task%tasks)
				})(f)
			}
		}
		phase(s.chunksIn.Count, 2*s.padded, func(w *gen.Workspace, slot, chunk int) {
			s.load(w, first+slot, slot, chunk)
		})
		for _, each := range sweeps {
			pass := &s.passes[each.pass]
			cycles := pass.columns.Count * panelCycles(pass.length)
			phase(pass.columns.Count, cycles, func(w *gen.Workspace, slot, group int) {
				s.sweep(w, &each, slot, group)
			})
		}
		for slot := 0; slot < rows && err == nil; slot++ {
			s.spreadNaN(f.Shared[2*slot*s.arrayBytes():][:s.arrayBytes()], 1, s.padded)
		}
		phase(s.chunksOut.Count, 2*s.out.terms, func(w *gen.Workspace, slot, chunk int) {
			start, terms := s.chunksOut.At(chunk)
			s.storers.Of(terms).Move(w.Args, s.address(w, slot, 0, start), s.out.at(w, s.rows, first+slot, start))
		})
	}
	runtime.KeepAlive(tables)
	return err
}

func (s *splitFourier) arrayBytes() int { return 2 * s.padded * s.part.Size() }

// address returns where a real part lies in one of a slot's two arrays.
func (s *splitFourier) address(w *gen.Workspace, slot, array, term int) uint64 {
	return uint64(memory.Address(w.Frame.Shared)) + uint64((2*slot+array)*s.arrayBytes()+term*s.part.Size())
}

func (s *splitFourier) load(w *gen.Workspace, row, slot, chunk int) {
	start, terms := s.chunksIn.At(chunk)
	s.loaders.Of(terms).Move(w.Args, s.in.at(w, s.rows, row, start), s.address(w, slot, 0, start))
	zero := func(from, to int) {
		clear(w.Frame.Shared[2*slot*s.arrayBytes():][from*s.part.Size() : to*s.part.Size()])
	}
	if s.in.parts == 1 {
		zero(s.padded+start, s.padded+start+terms)
	}
	for _, k := range fft.RealTerms(s.Fourier) {
		if k >= start && k < start+terms {
			zero(s.padded+k, s.padded+k+1)
		}
	}
	if chunk == 0 {
		zero(s.in.terms, s.padded)
		zero(s.padded+s.in.terms, 2*s.padded)
	}
}

func (s *splitFourier) sweep(w *gen.Workspace, each *sweep, slot, group int) {
	pass := &s.passes[each.pass]
	column, columns := pass.columns.At(group)
	p := panels{w.Args, w.AddressOf(s.first), w.AddressOf(s.second)}
	ofGroup := func(table []byte) []byte { return table[min(group*s.panelBytes(pass.length), len(table)):] }
	if columns < s.lanes {
		clear(w.BytesOf(s.first)) // subnormal rubbish would slow the idle lanes
	}
	pass.loaders.Of(columns).Move(w.Args, s.address(w, slot, each.pass, column), p.current)
	stages, rotation := pass.there, s.rotation
	if each.back {
		stages = pass.back
	}
	if each.back && each.pass == 0 {
		rotation = s.conjugated
	}
	p.rotate(s.rotation, pass.length, ofGroup(each.before))
	p.transform(stages)
	p.rotate(rotation, pass.length, ofGroup(each.after))
	if each.pass == 0 {
		column *= pass.length
	}
	pass.storers.Of(columns).Move(w.Args, p.current, s.address(w, slot, 1-each.pass, column))
}
