package native

import (
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vecmath"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// elementsPerScan bounds one call of a scan's kernel. It decides how sums round, so it must not depend on the threads.
const elementsPerScan = 1 << 15

func scanFits(call *plan.Call) bool {
	from, to := call.Args[0].DType, call.Def.DType
	return to != dtype.Bool && vecmath.Holds(to) && (from == to || vecmath.Has(ir.Cast, from, to))
}

// scan is the arguments of a Cumulative.
type scan struct {
	kernel.Scan
	from, to        lines
	abreast, length int
}

func (g *generator) scanStep(call *plan.Call) run.Step {
	combine, axis, reverse := call.Def.Cumulation()
	s := &scan{length: call.Def.Dims[axis]}
	if s.from, s.to, s.abreast = linesOf(call, axis); reverse {
		s.from.reverse(s.length)
		s.to.reverse(s.length)
	}
	s.Scan = kernel.Scan{Combine: combine, From: s.from.Lines, To: s.to.Lines}
	switch {
	case s.to.Interleaved() || !s.Regroups():
		return g.scanAbreast(s)
	case s.length > elementsPerScan:
		return g.scanLongLines(s)
	}
	code := g.code(s.with(kernel.Along, s.length, false))
	work := lineWork{groups: evenBlocks(s.abreast, elementsPerScan/2/s.length, 1), cycles: s.length + 4}
	return g.linesStep(&s.from, work, func(c *crew, group lineGroup) {
		callWith(code, c.frame, s.from.at(c.Frame, group, 0), s.to.at(c.Frame, group, 0), uint64(group.count))
	})
}

func (s *scan) with(method kernel.ScanMethod, size int, resume bool) kernel.Scan {
	k := s.Scan
	k.Method, k.Size, k.Resume = method, size, resume
	return k
}

// scanAbreast takes several lines through their elements in order.
func (g *generator) scanAbreast(s *scan) run.Step {
	const linesApart, mostLines = 4, 1024
	groups := blocksOf(s.abreast, linesApart) // more streams than that would contend for the cache's ways
	if s.to.Interleaved() {
		groups = evenBlocks(s.abreast, min(max(ceilDiv(s.abreast, runtime.GOMAXPROCS(0)), 4*linesPerCacheLine), mostLines), linesPerCacheLine)
	}
	pieces := blocksOf(s.length, elementsPerScan/groups.size)
	codes := forLengths(groups, func(count int) (codes [2]*run.Code) {
		for piece := range min(pieces.count, len(codes)) {
			codes[piece] = g.code(s.with(kernel.Abreast, count, piece > 0))
		}
		return codes
	})
	work := lineWork{groups: groups, cycles: s.length, scratchBytes: 8 * roundUp(groups.size, linesPerCacheLine)}
	return g.linesStep(&s.from, work, func(c *crew, group lineGroup) {
		for piece := 0; piece < pieces.count && !c.Cancelled(); piece++ {
			start, length := pieces.at(piece)
			callWith(codes.of(group.count)[min(piece, 1)], c.frame,
				s.from.at(c.Frame, group, start), s.to.at(c.Frame, group, start), uint64(length), addressOf(c.scratch))
		}
	})
}

// scanLongLines totals the pieces of a line, scans those totals, and then scans each piece from the total before it.
func (g *generator) scanLongLines(s *scan) run.Step {
	pieces, totalBytes := blocksOf(s.length, elementsPerScan), s.TotalType().Size()
	totals := kernel.Lines{DType: s.TotalType(), Along: 1}
	total, first := g.code(s.with(kernel.TotalAlong, pieces.size, false)), g.code(s.with(kernel.Along, pieces.size, false))
	carry := g.code(kernel.Scan{Combine: s.Combine, From: totals, To: totals, Size: pieces.count - 1})
	later := forLengths(pieces, func(length int) *run.Code { return g.code(s.with(kernel.Along, length, true)) })
	work := lineWork{blocksOf(s.abreast, 1), pieces.count, s.length, pieces.count * totalBytes}
	return g.linesStep(&s.from, work, func(c *crew, line lineGroup) {
		totalOf := func(piece int) uint64 { return addressOf(c.scratch) + uint64(piece*totalBytes) }
		call := func(code *run.Code, frame []uint64, start int, total uint64) {
			callWith(code, frame, s.from.at(c.Frame, line, start), s.to.at(c.Frame, line, start), 1, total)
		}
		c.each(pieces.count-1, func(frame []uint64, piece int) { call(total, frame, piece*pieces.size, totalOf(piece)) })
		c.each(1, func(frame []uint64, _ int) { callWith(carry, frame, totalOf(0), totalOf(0), 1) })
		c.each(pieces.count, func(frame []uint64, piece int) {
			if start, length := pieces.at(piece); piece == 0 {
				call(first, frame, 0, 0)
			} else {
				call(later.of(length), frame, start, totalOf(piece-1))
			}
		})
	})
}
