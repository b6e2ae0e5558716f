// Package cumulative computes running totals along an axis.
package cumulative

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// elementsPerCall bounds one call of the kernel. It decides how sums round, so it must not depend on the threads.
const elementsPerCall = 1 << 15

// Lines go abreast, one to a lane, if they would fill few vectors, or if a call for each few would cost too much.
const shortestAlong, longestAbreast = 12, 1 << 10

// cumulative is the arguments of a Cumulative.
type cumulative struct {
	kernel.Cumulative
	from, to           gen.Lines
	sideBySide, length int
}

// Prepare returns the step for a Cumulative.
func Prepare(g *gen.Generator, call *plan.Call) run.Step {
	combine, axis, reverse := call.Def.Cumulation()
	s := &cumulative{length: call.Def.Dims[axis]}
	s.from, s.to, s.sideBySide = gen.LinesOf(call, axis)
	if reverse {
		s.from.Reverse(s.length)
		s.to.Reverse(s.length)
	}
	s.Cumulative = kernel.Cumulative{Combine: combine, From: s.from.Lines, To: s.to.Lines}
	switch {
	case combine == ir.Mul && call.Def.DType.Is(dtype.Complex), // where multiplying by 1 can change a value
		!s.to.Interleaved() && (s.length < shortestAlong || !s.Regroups() && s.length <= longestAbreast):
		return abreastStep(g, s)
	case s.to.Interleaved() || !s.Regroups():
		return sideBySideStep(g, s)
	case s.length > elementsPerCall:
		return longLinesStep(g, s)
	}
	code := g.Code(s.with(kernel.Along, s.length, false))
	work := gen.LineWork{Groups: tiling.Evenly(s.sideBySide, elementsPerCall/2/s.length, 1), Cycles: s.length + 4}
	return g.LinesStep(&s.from, work, func(team *gen.Team, group gen.LineGroup) {
		gen.CallWith(code, team.Args, s.from.At(team.Frame, group, 0), s.to.At(team.Frame, group, 0),
			uint64(group.Count))
	})
}

func (s *cumulative) with(method kernel.CumulativeMethod, size int, resume bool) kernel.Cumulative {
	k := s.Cumulative
	k.Method, k.Size, k.Resume = method, size, resume
	return k
}

// abreastStep gives each task many short lines, and takes them through the lanes a few at a time.
func abreastStep(g *gen.Generator, s *cumulative) run.Step {
	const mostLines = 8 // more would contend for the cache's ways
	abreast := tiling.BySize(s.sideBySide, min(g.Machine.Lanes(s.TotalType().Part()), mostLines))
	codes := tiling.ForLengths(abreast, func(count int) *run.Code {
		k := s.with(kernel.Abreast, s.length, false)
		k.Lines = count
		return g.Code(k)
	})
	groups := tiling.Evenly(s.sideBySide, elementsPerCall/2/s.length, abreast.Size)
	work := gen.LineWork{Groups: groups, Cycles: 2 * s.length}
	return g.LinesStep(&s.from, work, func(team *gen.Team, group gen.LineGroup) {
		from, to, whole := s.from.At(team.Frame, group, 0), s.to.At(team.Frame, group, 0), group.Count/abreast.Size
		gen.CallWith(codes.Full, team.Args, from, to, uint64(whole))
		if done := whole * abreast.Size; done < group.Count {
			gen.CallWith(codes.Last, team.Args, from+bytesAcross(s.from, done), to+bytesAcross(s.to, done), 1)
		}
	})
}

func bytesAcross(l gen.Lines, lines int) uint64 { return uint64(lines * l.Across * l.DType.Size()) }

// sideBySideStep takes several lines through their elements in order.
func sideBySideStep(g *gen.Generator, s *cumulative) run.Step {
	const (
		linesApart  = 4                         // more streams than these would contend for the cache's ways
		fewestLines = 4 * gen.LinesPerCacheLine // of interleaved ones, which keeps threads apart in memory
		mostLines   = 1024                      // whose totals stay in the nearest cache
	)
	groups := tiling.BySize(s.sideBySide, linesApart)
	if s.to.Interleaved() {
		perThread := tiling.CeilDiv(s.sideBySide, g.Machine.Threads)
		groups = tiling.Evenly(s.sideBySide, min(max(perThread, fewestLines), mostLines), gen.LinesPerCacheLine)
	}
	pieces := tiling.BySize(s.length, elementsPerCall/groups.Size)
	codes := tiling.ForLengths(groups, func(count int) (codes [2]*run.Code) {
		for piece := range min(pieces.Count, len(codes)) {
			codes[piece] = g.Code(s.with(kernel.SideBySide, count, piece > 0))
		}
		return codes
	})
	work := gen.LineWork{
		Groups: groups, Cycles: s.length,
		ScratchBytes: s.TotalType().Size() * tiling.RoundUp(groups.Size, gen.LinesPerCacheLine),
	}
	return g.LinesStep(&s.from, work, func(team *gen.Team, group gen.LineGroup) {
		for piece := 0; piece < pieces.Count && !team.Cancelled(); piece++ {
			start, length := pieces.At(piece)
			from, to := s.from.At(team.Frame, group, start), s.to.At(team.Frame, group, start)
			code := codes.Of(group.Count)[min(piece, 1)]
			gen.CallWith(code, team.Args, from, to, uint64(length), gen.AddressOf(team.Scratch))
		}
	})
}

// longLinesStep totals the pieces of a line, accumulates those totals, and then each piece from the total before it.
func longLinesStep(g *gen.Generator, s *cumulative) run.Step {
	pieces, totalBytes := tiling.BySize(s.length, elementsPerCall), s.TotalType().Size()
	totals := kernel.Lines{DType: s.TotalType(), Along: 1}
	total := g.Code(s.with(kernel.TotalAlong, pieces.Size, false))
	first := g.Code(s.with(kernel.Along, pieces.Size, false))
	carry := g.Code(kernel.Cumulative{Combine: s.Combine, From: totals, To: totals, Size: pieces.Count - 1})
	later := tiling.ForLengths(pieces, func(length int) *run.Code { return g.Code(s.with(kernel.Along, length, true)) })
	work := gen.LineWork{
		Groups: tiling.BySize(s.sideBySide, 1), Pieces: pieces.Count, Cycles: s.length,
		ScratchBytes: pieces.Count * totalBytes,
	}
	return g.LinesStep(&s.from, work, func(team *gen.Team, line gen.LineGroup) {
		totalOf := func(piece int) uint64 { return gen.AddressOf(team.Scratch) + uint64(piece*totalBytes) }
		call := func(code *run.Code, frame []uint64, start int, total uint64) {
			gen.CallWith(code, frame, s.from.At(team.Frame, line, start), s.to.At(team.Frame, line, start), 1, total)
		}
		team.Each(pieces.Count-1, func(frame []uint64, piece int) {
			call(total, frame, piece*pieces.Size, totalOf(piece))
		})
		team.Each(1, func(frame []uint64, _ int) { gen.CallWith(carry, frame, totalOf(0), totalOf(0), 1) })
		team.Each(pieces.Count, func(frame []uint64, piece int) {
			if start, length := pieces.At(piece); piece == 0 {
				call(first, frame, 0, 0)
			} else {
				call(later.Of(length), frame, start, totalOf(piece-1))
			}
		})
	})
}
