// Package fft runs Fourier transforms as generated code.
package fft

import (
	"math/bits"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/internal/cpu/fft"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// A row up to longestInPanel is one lane of a panel. With too few rows to fill the lanes, it is
// quicker from shortestSplit on to split each row into columns, as a longer one must be.
const (
	longestInPanel = 4096
	shortestSplit  = 512
	fewRows        = 4
)

// fourier is what the two ways to run an FFT share.
type fourier struct {
	ir.Fourier
	part          dtype.DType
	padded, lanes int
	vectorBytes   int
	rows          []int // at least one axis
	in, out       signals
	key           []byte // equal for equal transforms of any number of rows
}

// Prepare returns the step for an FFT.
func Prepare(g *gen.Generator, c *plan.Call) run.Step {
	t := &fourier{Fourier: c.Def.Fourier(), part: c.Def.DType.Part(), vectorBytes: g.VM.VectorBytes}
	g.Fail(fft.CheckMemory(t.Length))
	if g.Err != nil {
		return nil
	}
	t.key = slices.Clip((&ir.Def{DType: t.part, Attrs: t.Fourier}).AppendKey(nil))
	in, out := t.Terms()
	t.padded, t.lanes = fft.Padded(t.Length), t.vectorBytes/t.part.Size()
	t.in, t.out = signalsOf(c.Args[0].Access, in), signalsOf(c.Out, out)
	t.rows = plan.Coalesce(c.Def.Dims[:c.Def.Rank()-1], &t.in.Strides, &t.out.Strides)
	if len(t.rows) == 0 {
		t.rows, t.in.Strides, t.out.Strides = []int{1}, []int{0}, []int{0}
	}
	if t.padded > longestInPanel || t.padded >= shortestSplit && t.rows[len(t.rows)-1] < fewRows {
		return splitStep(g, t)
	}
	return panelStep(g, t)
}

func (t *fourier) panelBytes(terms int) int { return terms * 2 * t.vectorBytes }

// panelCycles is about how long it takes to fill, transform and empty a panel.
func panelCycles(terms int) int { return terms * (3*bits.Len(uint(terms)) + 16) }

// panelStep gives each task as many neighbouring rows as there are lanes.
func panelStep(g *gen.Generator, t *fourier) run.Step {
	last := len(t.rows) - 1
	groups, recipe := tiling.BySize(t.rows[last], t.lanes), fft.NewRecipe(t.Fourier, nil)
	loaders := tiling.ForLengths(groups, func(rows int) gen.Mover {
		from := gen.Strided(t.in.DType.Part(), t.in.termStride, 1, t.in.Strides[last]*t.in.parts)
		return g.Mover([]int{t.in.terms, t.in.parts, rows}, from, gen.Strided(t.part, 2*t.lanes, t.lanes, 1))
	})
	storers := tiling.ForLengths(groups, func(rows int) gen.Mover {
		to := gen.Strided(t.part, t.out.Strides[last]*t.out.parts, t.out.termStride, 1)
		return g.Mover([]int{rows, t.out.terms, t.out.parts}, gen.Strided(t.part, 1, 2*t.lanes, t.lanes), to)
	})
	there, back := newStages(g, t.part, t.padded, t.Inverse), []stage(nil)
	if recipe.Filter != nil {
		back = newStages(g, t.part, t.padded, !t.Inverse)
	}
	before := complexTable(t.part, recipe.Before)
	filter := complexTable(t.part, recipe.Filter)
	after := complexTable(t.part, recipe.After)
	rotation, realTerms := g.Code(kernel.Rotation{DType: t.part}), fft.RealTerms(t.Fourier)
	first, second := g.Reserve(t.panelBytes(t.padded)), g.Reserve(t.panelBytes(t.padded))
	tasks := ir.Product(t.rows[:last]) * groups.Count
	return g.Step(tasks, tiling.Estimate(tasks, panelCycles(t.padded)), func(w gen.Workspace, task int) {
		row, rows := groups.At(task % groups.Count)
		row += task / groups.Count * groups.Total
		p, panel := panels{w.Args, w.AddressOf(first), w.AddressOf(second)}, w.BytesOf(first)
		if rows < t.lanes || t.in.parts == 1 {
			clear(panel)
		} else {
			clear(panel[t.panelBytes(t.in.terms):])
		}
		loaders.Of(rows).Move(w.Args, t.in.at(&w, t.rows, row, 0), p.current)
		for _, k := range realTerms {
			clear(panel[t.panelBytes(k)+t.vectorBytes:][:t.vectorBytes])
		}
		p.rotate(rotation, t.in.terms, before)
		p.transform(there)
		p.rotate(rotation, t.padded, filter)
		p.transform(back)
		p.rotate(rotation, t.out.terms, after)
		if p.current != w.AddressOf(first) {
			panel = w.BytesOf(second)
		}
		t.spreadNaN(panel[:t.panelBytes(t.out.terms)], t.lanes, t.lanes)
		storers.Of(rows).Move(w.Args, p.current, t.out.at(&w, t.rows, row, 0))
	})
}
