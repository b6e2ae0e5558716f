package native

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/fft"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// splitFourier transforms a long row as a matrix: down its columns, by twiddles, and down the
// columns of the transpose. Each row has two arrays in the frame's shared memory, with all
// the real parts before the imaginary ones.
type splitFourier struct {
	*fourier
	g                *generator
	passes           [2]columnPass
	chunksIn         blocks
	chunksOut        blocks
	loaders, storers byLength[mover]
	rotation         *run.Code
	conjugated       *run.Code
	first, second    region
}

// columnPass transforms the columns of one of a row's arrays into the other.
type columnPass struct {
	length           int
	columns          blocks
	loaders, storers byLength[mover]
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

func (g *generator) splitFourierStep(t *fourier) run.Step {
	s := &splitFourier{fourier: t, g: g, chunksIn: blocksOf(t.in.terms, termsPerCopy), chunksOut: blocksOf(t.out.terms, termsPerCopy)}
	short := squarest(t.padded)
	s.passes = [2]columnPass{s.columnPass(short, true), s.columnPass(t.padded/short, false)}
	planes := strided(t.part, t.padded, 1)
	s.loaders = forLengths(s.chunksIn, func(terms int) mover {
		return g.mover([]int{t.in.parts, terms}, strided(t.in.DType.Part(), 1, t.in.termStride), planes)
	})
	s.storers = forLengths(s.chunksOut, func(terms int) mover {
		return g.mover([]int{t.out.parts, terms}, planes, strided(t.part, 1, t.out.termStride))
	})
	s.rotation = g.code(kernel.Rotation{DType: t.part, PerLane: true})
	s.conjugated = g.code(kernel.Rotation{DType: t.part, PerLane: true, Conjugate: true})
	s.first, s.second = g.reserve(t.panelBytes(t.padded/short)), g.reserve(t.panelBytes(t.padded/short))
	return s.run
}

func (s *splitFourier) columnPass(length int, transposes bool) columnPass {
	g, width := s.g, s.padded/length
	pass := columnPass{length: length, columns: blocksOf(width, s.lanes), there: g.stages(s.part, length, s.Inverse)}
	if s.padded != s.Length {
		pass.back = g.stages(s.part, length, !s.Inverse)
	}
	panel, matrix := strided(s.part, 2*s.lanes, s.lanes, 1), strided(s.part, width, s.padded, 1)
	pass.loaders = forLengths(pass.columns, func(columns int) mover { return g.mover([]int{length, 2, columns}, matrix, panel) })
	pass.storers = forLengths(pass.columns, func(columns int) mover {
		if transposes {
			return g.mover([]int{2, columns, length}, strided(s.part, s.lanes, 1, 2*s.lanes), strided(s.part, s.padded, length, 1))
		}
		return g.mover([]int{length, 2, columns}, panel, matrix)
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
	batches := blocksOf(total, max(termsPerThread*f.Threads()/s.padded, 1))
	err := f.Share(batches.size * 2 * s.arrayBytes())
	for batch := 0; batch < batches.count && err == nil; batch++ {
		first, rows := batches.at(batch)
		phase := func(tasks, cycles int, body func(w *workspace, slot, task int)) {
			if err == nil {
				err = s.g.step(rows*tasks, rows*cycles, func(w workspace, task int) { body(&w, task/tasks, task%tasks) })(f)
			}
		}
		phase(s.chunksIn.count, 2*s.padded, func(w *workspace, slot, chunk int) { s.load(w, first+slot, slot, chunk) })
		for _, each := range sweeps {
			pass := &s.passes[each.pass]
			phase(pass.columns.count, pass.columns.count*panelCycles(pass.length), func(w *workspace, slot, group int) {
				s.sweep(w, &each, slot, group)
			})
		}
		for slot := 0; slot < rows && err == nil; slot++ {
			s.spreadNaN(f.Shared[2*slot*s.arrayBytes():][:s.arrayBytes()], 1, s.padded)
		}
		phase(s.chunksOut.count, 2*s.out.terms, func(w *workspace, slot, chunk int) {
			start, terms := s.chunksOut.at(chunk)
			s.storers.of(terms).move(w.frame, s.address(w, slot, 0, start), s.out.at(w, s.rows, first+slot, start))
		})
	}
	runtime.KeepAlive(tables)
	return err
}

func (s *splitFourier) arrayBytes() int { return 2 * s.padded * s.part.Size() }

// address returns where a real part lies in one of a slot's two arrays.
func (s *splitFourier) address(w *workspace, slot, array, term int) uint64 {
	return uint64(memory.Address(w.Frame.Shared)) + uint64((2*slot+array)*s.arrayBytes()+term*s.part.Size())
}

func (s *splitFourier) load(w *workspace, row, slot, chunk int) {
	start, terms := s.chunksIn.at(chunk)
	s.loaders.of(terms).move(w.frame, s.in.at(w, s.rows, row, start), s.address(w, slot, 0, start))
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

func (s *splitFourier) sweep(w *workspace, each *sweep, slot, group int) {
	pass := &s.passes[each.pass]
	column, columns := pass.columns.at(group)
	p := panels{w.frame, w.addressOf(s.first), w.addressOf(s.second)}
	ofGroup := func(table []byte) []byte { return table[min(group*s.panelBytes(pass.length), len(table)):] }
	if columns < s.lanes {
		clear(w.bytesOf(s.first)) // subnormal rubbish would slow the idle lanes
	}
	pass.loaders.of(columns).move(w.frame, s.address(w, slot, each.pass, column), p.current)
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
	pass.storers.of(columns).move(w.frame, p.current, s.address(w, slot, 1-each.pass, column))
}
